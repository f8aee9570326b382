#include "nets/backbones/builder.h"

namespace ws {

using Integers = std::vector<int64_t>;

Node& NetBuilder::append(const std::string& name, const std::string& op, const Map& input) {
  return model_.graph.nodes.emplace_back(Node{name, op, {input.name}, {name}});
}

void NetBuilder::attach(Node& node, const std::string& role, const std::string& source_role, const Shape& shape) {
  const std::string& name = node.weights[role] = node.name + "." + source_role;
  model_.add_tensor(name, shape, weights_(name, shape));
}

void NetBuilder::give(Node& node, const std::string& role, const Shape& shape, std::vector<float> values) {
  model_.add_tensor(node.weights[role] = node.name + "." + role, shape, std::move(values));
}

NetBuilder::Map NetBuilder::input(const std::string& name, int64_t channels) {
  constexpr int64_t kAny = GraphInput::kAnySize;
  model_.graph.inputs.push_back({name, {kAny, channels, kAny, kAny}});
  return {name, channels};
}

NetBuilder::Map NetBuilder::conv(const std::string& name, const Map& input, const ConvShape& shape) {
  const auto window = [&](int64_t dilation) {
    std::map<std::string, Attribute> attributes{{"strides", Integers(2, shape.stride)},
                                                {"pads", Integers(4, shape.size / 2 * dilation)}};
    if (dilation != 1) attributes["dilations"] = Integers(2, dilation);
    return attributes;
  };
  const int64_t offsets = 2 * shape.offset_groups * shape.size * shape.size;
  if (offsets > 0) {
    Node& branch = append(name + ".offsets", "conv", input);
    branch.attributes = window(shape.offset_dilation);
    const Shape sizes{offsets, input.channels, shape.size, shape.size};
    give(branch, "weight", sizes, weights_(name + ".offset_weight", sizes));
    give(branch, "bias", {offsets}, weights_(name + ".offset_bias", {offsets}));
  }
  Node& node = append(name, offsets > 0 ? "deform_conv" : "conv", input);
  if (offsets > 0) node.inputs.push_back(name + ".offsets");
  node.attributes = window(shape.dilation);
  attach(node, "weight", "weight", {shape.outputs, input.channels, shape.size, shape.size});
  if (shape.bias) attach(node, "bias", "bias", {shape.outputs});
  return {name, shape.outputs};
}

NetBuilder::Map NetBuilder::batch_norm(const std::string& name, const Map& input) {
  Node& node = append(name, "batch_norm", input);
  attach(node, "weight", "weight", {input.channels});
  attach(node, "bias", "bias", {input.channels});
  attach(node, "mean", "running_mean", {input.channels});
  attach(node, "variance", "running_var", {input.channels});
  return {name, input.channels};
}

NetBuilder::Map NetBuilder::relu(const std::string& name, const Map& input) {
  append(name, "activation", input).attributes = {{"activation", "relu"}};
  return {name, input.channels};
}

NetBuilder::Map NetBuilder::add(const std::string& name, const Map& first, const Map& second) {
  append(name, "add", first).inputs.push_back(second.name);
  return {name, first.channels};
}

NetBuilder::Map NetBuilder::max_pool(const std::string& name, const Map& input, int64_t size, int64_t stride,
                                     int64_t pad) {
  append(name, "pool", input).attributes = {
      {"mode", "max"}, {"kernel", Integers(2, size)}, {"strides", Integers(2, stride)}, {"pads", Integers(4, pad)}};
  return {name, input.channels};
}

}  // namespace ws
