#include "layers/passes.h"

#include <utility>

#include "kernels/offset_conv/offset_conv.h"

namespace ws {
namespace {

bool is_conv(const Node& node) { return node.op == "conv" || node.op == "deform_conv"; }

bool has_epilogue(const Node& node) {
  return is_conv(node) || node.op == "add" || node.op == "subtract" || node.op == "multiply" || node.op == "batch_norm";
}

// Makes `producer` do the work of `consumer` too, if it can. `operand` is the consumer's input that it makes.
bool absorb(ModelFile& model, Node& producer, const Node& consumer, size_t operand) {
  if (!has_epilogue(producer) || producer.attributes.contains("activation")) return false;
  const bool plain_conv = is_conv(producer) && !producer.attributes.contains("residual");
  if (plain_conv && consumer.op == "batch_norm") {
    NodeReader norm(consumer, model, {}, DType::f32);
    concerning(consumer.name, [&] { fold_affine(model, producer, read_batch_norm(norm), consumer.outputs[0]); });
  } else if (plain_conv && consumer.op == "add" && consumer.inputs.size() == 2) {
    producer.inputs.push_back(consumer.inputs[1 - operand]);
    producer.attributes["residual"] = int64_t{1};
  } else if (consumer.op != "activation") {
    return false;
  }
  if (consumer.attributes.contains("activation"))
    producer.attributes["activation"] = consumer.attributes.at("activation");
  producer.outputs = consumer.outputs;
  return true;
}

using Attributes = std::map<std::string, Attribute>;

Attributes with_conv_defaults(Attributes attributes) {
  attributes.insert({{"strides", std::vector<int64_t>(2, 1)},
                     {"dilations", std::vector<int64_t>(2, 1)},
                     {"pads", std::vector<int64_t>(4, 0)},
                     {"groups", int64_t{1}},
                     {"residual", int64_t{0}},
                     {"activation", "identity"}});
  return attributes;
}

// Whether `node` is a plain convolution of the deformable layer's own windows, with `per_tap` outputs for each tap.
bool predicts(const ModelFile& model, const Node* node, const Node& deform, int per_tap, const char* activation) {
  if (!node || node->op != "conv" || node->inputs != std::vector{deform.inputs[0]}) return false;
  if (!node->weights.contains("weight")) return false;
  Attributes expected = with_conv_defaults(deform.attributes);
  expected.erase("mask");
  expected["residual"] = int64_t{0};
  expected["activation"] = activation;
  const Shape shape = model.tensor(deform.weights.at("weight")).shape;
  return with_conv_defaults(node->attributes) == expected && expected["groups"] == Attribute(int64_t{1}) &&
         shape.rank() == 4 && shape[1] <= kMaxOffsetConvChannels &&
         model.tensor(node->weights.at("weight")).shape ==
             Shape{per_tap * shape[2] * shape[3], shape[1], shape[2], shape[3]};
}

// `only_for` gives the node that makes a value, if the value has one reader. The absorbed nodes are left dead.
template <class Producer>
void absorb_offsets(const ModelFile& model, Node& node, const Producer& only_for) {
  if (node.op != "deform_conv" || !node.weights.contains("weight") || node.weights.contains("offset_weight")) return;
  const bool masked = node.attributes.contains("mask") && node.attributes.at("mask") != Attribute(int64_t{0});
  if (std::ssize(node.inputs) < 2 + masked) return;
  const Node *offsets = only_for(node.inputs[1]), *mask = masked ? only_for(node.inputs[2]) : nullptr;
  if (!predicts(model, offsets, node, 2, "identity") || (masked && !predicts(model, mask, node, 1, "sigmoid"))) return;
  for (const auto& [role, name] : offsets->weights) node.weights["offset_" + role] = name;
  if (mask) {
    for (const auto& [role, name] : mask->weights) node.weights["mask_" + role] = name;
  }
  node.inputs.erase(node.inputs.begin() + 1, node.inputs.begin() + 2 + masked);
  node.attributes.erase("mask");
}

}  // namespace

void fold_affine(ModelFile& model, Node& conv, ChannelAffine affine, const std::string& name) {
  NodeReader reader(conv, model, {}, DType::f32);
  const ConstView weight = reader.weight("weight"), bias = reader.optional_weight("bias");
  const Shape& shape = weight.shape;
  const int64_t outputs = std::ssize(affine.scale), taps = shape[2] * shape[3];
  // A transposed convolution's weights are [in, out / groups, ...].
  const int64_t groups = conv.op == "conv_transpose" ? reader.integer("groups", 1) : 0;
  require_tensor("weight", weight, DType::f32,
                 {groups > 0 ? round_up(shape[0], groups) : outputs, groups > 0 ? outputs / groups : shape[1], shape[2],
                  shape[3]});
  if (bias.data) require_tensor("bias", bias, DType::f32, {outputs});
  std::vector<float> scaled(weight.as<float>(), weight.as<float>() + shape.count());
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      const float scale = affine.scale[groups > 0 ? row / (shape[0] / groups) * shape[1] + column : row];
      for (float& value : std::span(scaled).subspan((row * shape[1] + column) * taps, taps)) value *= scale;
    }
  }
  for (int64_t output = 0; bias.data && output < outputs; ++output) {
    affine.shift[output] += bias.as<float>()[output] * affine.scale[output];
  }
  model.add_tensor(conv.weights["weight"] = name + ".folded_weight", shape, std::move(scaled));
  model.add_tensor(conv.weights["bias"] = name + ".folded_bias", {outputs}, std::move(affine.shift));
}

void optimize(ModelFile& model) {
  Graph& graph = model.graph;
  require_valid(graph);
  drop_dead_nodes(graph);
  std::map<std::string, int> readers;
  for (const std::string& output : graph.outputs) ++readers[output];
  for (const Node& node : graph.nodes) {
    for (const std::string& input : node.inputs) ++readers[input];
  }
  std::map<std::string, Node*> producers;
  const auto only_for = [&](const std::string& value) { return readers[value] == 1 ? producers[value] : nullptr; };
  for (Node& node : graph.nodes) {
    concerning(node.name, [&] { absorb_offsets(model, node, only_for); });
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      Node* producer = only_for(node.inputs[operand]);
      if (!producer || !absorb(model, *producer, node, operand)) continue;
      // In the consumer's place, where a residual is sure to be ready. The emptied node is dead.
      node = std::exchange(*producer, {});
      break;
    }
    producers[node.outputs[0]] = &node;
  }
  drop_dead_nodes(graph);
}

}  // namespace ws
