#include "runtime/model.h"

namespace ws {

Model::Model(ModelFile file, const LayerTable& table, const Device& device, DType dtype)
    : file_(std::move(file)), table_(table), device_(device), dtype_(dtype) {
  require(is_float(dtype), "precision is {}, expected f32, f16 or bf16", name_of(dtype));
  require_valid(file_.graph);
  layers_ = build_all(dtype);
}

std::shared_ptr<const Layer> Model::layer(const Node& node, DType dtype) const {
  if (!layers_.contains(node.outputs[0])) return build(node, dtype);
  if (dtype == dtype_) return layers_.at(node.outputs[0]);
  const std::lock_guard lock(f32_mutex_);
  if (f32_layers_.empty()) f32_layers_ = build_all(DType::f32);
  return f32_layers_.at(node.outputs[0]);
}

std::shared_ptr<const Layer> Model::build(const Node& node, DType dtype) const {
  return concerning("layer " + node.name, [&] {
    const auto found = table_.find(node.op);
    if (found == table_.end()) fail(ErrorCode::unsupported, "this warpsight has no operator {}", node.op);
    NodeReader reader(node, file_, device_, dtype);
    std::shared_ptr<const Layer> layer = found->second(reader);
    reader.require_all_read();
    return layer;
  });
}

Model::Layers Model::build_all(DType dtype) const {
  Layers layers;
  for (const Node& node : file_.graph.nodes) layers[node.outputs[0]] = build(node, dtype);
  return layers;
}

}  // namespace ws
