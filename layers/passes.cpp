#include "layers/passes.h"

#include <utility>

#include "layers/batch_norm.h"

namespace ws {
namespace {

bool is_conv(const Node& node) { return node.op == "conv" || node.op == "deform_conv"; }

bool has_epilogue(const Node& node) {
  return is_conv(node) || node.op == "add" || node.op == "subtract" || node.op == "multiply" || node.op == "batch_norm";
}

// The scaled weights get new names, because another node may share the old ones.
void fold_batch_norm(ModelFile& model, Node& conv, const Node& norm) {
  NodeReader reader(norm, model, {}, DType::f32), conv_reader(conv, model, {}, DType::f32);
  ChannelAffine affine = read_batch_norm(reader);
  const ConstView weight = conv_reader.weight("weight"), bias = conv_reader.optional_weight("bias");
  const int64_t outputs = std::ssize(affine.scale), depth = weight.shape[1] * weight.shape[2] * weight.shape[3];
  require_tensor("weight", weight, DType::f32, {outputs, weight.shape[1], weight.shape[2], weight.shape[3]});
  if (bias.data) require_tensor("bias", bias, DType::f32, {outputs});
  std::vector<float> scaled(weight.as<float>(), weight.as<float>() + outputs * depth);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t i = 0; i < depth; ++i) scaled[output * depth + i] *= affine.scale[output];
    if (bias.data) affine.shift[output] += bias.as<float>()[output] * affine.scale[output];
  }
  model.add_tensor(conv.weights["weight"] = norm.outputs[0] + ".folded_weight", weight.shape, std::move(scaled));
  model.add_tensor(conv.weights["bias"] = norm.outputs[0] + ".folded_bias", {outputs}, std::move(affine.shift));
}

// Makes `producer` do the work of `consumer` too, if it can. `operand` is the consumer's input that it makes.
bool absorb(ModelFile& model, Node& producer, const Node& consumer, size_t operand) {
  if (!has_epilogue(producer) || producer.attributes.contains("activation")) return false;
  const bool plain_conv = is_conv(producer) && !producer.attributes.contains("residual");
  if (plain_conv && consumer.op == "batch_norm") {
    concerning(consumer.name, [&] { fold_batch_norm(model, producer, consumer); });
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

}  // namespace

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
  for (Node& node : graph.nodes) {
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      Node* producer = readers[node.inputs[operand]] == 1 ? producers[node.inputs[operand]] : nullptr;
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
