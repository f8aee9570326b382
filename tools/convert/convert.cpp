#include "tools/convert/convert.h"

#include <algorithm>
#include <filesystem>

#include "tools/convert/fusion.h"
#include "tools/convert/importer.h"

namespace ws::convert {
namespace {

// The runtime takes a value to be channels last if it is of floats, and as it lies if not.
void record_axis_orders(Graph& graph, const std::map<std::string, Value>& values) {
  const auto record = [&](const std::string& name) {
    const Value& value = values.at(name);
    if (value.order != (value.is_float() ? channels_last_order : plain_order)(value.rank())) {
      graph.axis_orders[name] = value.order;
    }
  };
  for (const GraphInput& input : graph.inputs) record(input.name);
  for (const Node& node : graph.nodes) std::for_each(node.outputs.begin(), node.outputs.end(), record);
}

Preprocessing preprocessing_for(const PhotoOptions& photos, const Builder::Result& imported) {
  constexpr int kMinSide = 64, kMaxSide = 1024, kSideMultiple = 32;  // Many networks join maps of several strides.
  const std::vector<GraphInput>& inputs = imported.model.graph.inputs;
  require(inputs.size() == 1, "it has {} inputs, so it cannot take photos", inputs.size());
  const Value& input = imported.values.at(inputs[0].name);
  require(input.is_float() && input.rank() == 4 && input.stored.shape.back() == 3,
          "its input is {} {}, but photos need floats with 3 channels", name_of(input.stored.dtype), input.shape());
  return {photos.mean, photos.deviation, kMinSide, photos.max_side != 0 ? photos.max_side : kMaxSide,
          photos.bgr,  kSideMultiple};
}

}  // namespace

static ModelFile converted(const OnnxModel& source, const Options& options) {
  Builder::Result imported = import_graph(source, options);
  ModelFile& model = imported.model;
  require_valid(model.graph);
  fuse(imported);
  record_axis_orders(model.graph, imported.values);
  if (options.store_f16) store_weights_in_f16(model);
  model.net = "onnx";
  model.labels = options.labels;
  if (options.photos) model.preprocessing = preprocessing_for(*options.photos, imported);
  return std::move(model);
}

void convert_onnx(const std::string& source_path, const Options& options, const std::string& model_path) {
  std::error_code missing;
  require(!std::filesystem::equivalent(source_path, model_path, missing), "{} would replace its own source",
          model_path);
  const SharedBytes file = map_file(source_path);
  write_model(model_path,
              concerning(source_path, [&] { return converted(parse_onnx(file.bytes, source_path), options); }));
}

}  // namespace ws::convert
