#include "tests/support/models.h"

#include "layers/passes.h"
#include "layers/table.h"
#include "nets/backbones/backbones.h"
#include "runtime/tensor_run.h"
#include "tests/reference/conv.h"
#include "tests/reference/pool.h"
#include "tests/support/seeded_weights.h"

namespace ws::testing {
namespace {

ModelFile resnet_from(const WeightSource& weights, bool bottleneck) {
  ModelFile model{.net = "small resnet", .preprocessing = kImageNetPreprocessing};
  model.preprocessing->min_side = 8;
  model.preprocessing->max_side = 64;
  NetBuilder net(model, weights);
  model.graph.outputs = {add_resnet(net, net.input("image", 3), {{2, 1, 1, 1}, bottleneck, 8}, "features").name};
  return model;
}

Tensor reference_node(const ModelFile& model, const Node& node, const std::map<std::string, Tensor>& values) {
  const Tensor& input = values.at(node.inputs[0]);
  const auto first = [&](const char* name) {
    return static_cast<int>(std::get<std::vector<int64_t>>(node.attributes.at(name))[0]);
  };
  const auto axis = [&](int64_t size) {
    return reference::Axis{static_cast<int>(size), first("strides"), 1, first("pads"), first("pads")};
  };
  const auto weight = [&](const char* role) {
    const ConstView view =
        node.weights.contains(role) ? model.tensor(node.weights.at(role)) : ConstView{nullptr, DType::f32, {0}};
    return Tensor(view.shape, {view.as<float>(), view.as<float>() + view.shape.count()});
  };
  if (node.op == "pool") return reference::Pool{axis(first("kernel")), axis(first("kernel"))}(input);
  if (node.op == "add") return reference::elementwise(input, {}, {}, '+', values.at(node.inputs[1]), "identity");
  if (node.op == "activation") return reference::elementwise(input, {}, {}, '+', {}, "relu");
  Tensor scale = weight("weight"), shift = weight("bias");
  if (node.op == "conv")
    return reference::Conv{axis(scale.shape[2]), axis(scale.shape[3]), 1, "identity", input, scale, shift}.output();
  const Tensor mean = weight("mean"), variance = weight("variance");
  for (int64_t c = 0; c < scale.shape[0]; ++c) {
    scale[c] /= std::sqrt(variance[c] + 1e-5);
    shift[c] -= mean[c] * scale[c];
  }
  return reference::elementwise(input, scale, shift, '+', {}, "identity");
}

}  // namespace

ModelFile small_resnet(bool bottleneck) { return resnet_from(seeded_weights, bottleneck); }

ModelFile overflowing_resnet(float gain) {
  const auto weights = [=](const std::string& name, const Shape& shape) {
    std::vector<float> values = seeded_weights(name, shape);
    const bool grows = name == "layer2.0.bn1.weight" || name == "layer2.0.bn1.bias";
    for (float& value : values) value *= grows ? gain : name == "layer2.0.conv2.weight" ? 1 / gain : 1;
    return values;
  };
  return resnet_from(weights, true);
}

ModelFile optimized(ModelFile model) {
  optimize(model);
  return model;
}

Context make_context(const ModelFile& model, DType dtype, ContextOptions options) {
  return {std::make_shared<Model>(model, layer_table(), test_device(), dtype), model.graph, std::move(options)};
}

Tensors run_model(Context& context, const Tensors& inputs) {
  Rig host(cpu_device());
  std::vector<View> given;
  given.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    given.push_back(host.input(inputs[i], context.graph().inputs.at(i).plain_type.value_or(DType::f32)));
  }
  Tensors outputs;
  for (const HostTensor& result : run_tensors(context, given)) outputs.push_back(host.read(result.view));
  return outputs;
}

Tensor run_reference(const ModelFile& model, const Tensor& input) {
  std::map<std::string, Tensor> values{{model.graph.inputs[0].name, reference::channels_last(input)}};
  for (const Node& node : model.graph.nodes) values[node.outputs[0]] = reference_node(model, node, values);
  return reference::channels_first(values.at(model.graph.outputs[0]));
}

}  // namespace ws::testing
