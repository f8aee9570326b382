#include <algorithm>
#include <cmath>

#include "layers/passes.h"
#include "tools/convert/fusion.h"

namespace ws::convert {
namespace {

// ---- Before a window layer ----

// Top, left, bottom and right, if the node adds just zeros around a map.
std::optional<Integers> zero_border(const Draft& draft, const Node* pad) {
  if (!pad || pad->op != "pad" || pad->attributes != Attributes{{"mode", "constant"}, {"value", "0"}}) return {};
  const Value& amounts = draft.value(pad->inputs[1]);
  const auto pads = known_integers("pads", amounts.stored);
  if (!amounts.is_constant() || pads.size() != 8 || *std::min_element(pads.begin(), pads.end()) < 0 ||
      pads[0] + pads[3] + pads[4] + pads[7] != 0) {
    return {};
  }
  return Integers{pads[1], pads[2], pads[5], pads[6]};
}

void absorb_padding(const Draft& draft, Node& node) {
  if ((node.op != "conv" && node.op != "pool") || node.attributes.contains("padding")) return;
  const Node* pad = draft.producer(node.inputs[0]);
  const std::optional<Integers> border = zero_border(draft, pad);
  if (!border) return;
  Integers pads = attribute_of(node, "pads", Integers(4, 0));
  if (node.op == "pool") {
    if (attribute_of<std::string>(node, "mode", "max") == "max" || node.attributes.contains("rounding") ||
        pads != Integers(4, 0)) {
      return;
    }
    node.attributes["mode"] = "average_with_padding";
  }
  std::transform(pads.begin(), pads.end(), border->begin(), pads.begin(), std::plus<>());
  node.attributes["pads"] = pads;
  node.inputs[0] = pad->inputs[0];
}

// ---- After a convolution ----

// A term's value for each channel, if it is a constant that differs by nothing else.
std::optional<std::vector<float>> per_channel(const Draft& draft, const Node& node, const Term& term,
                                              int64_t channels) {
  if (term.kind == Term::Kind::number) return std::vector(channels, static_cast<float>(term.number));
  const Value& value = draft.value(node.inputs[term.index]);
  const Shape& shape = value.stored.shape;
  if (!value.is_constant() || !value.is_float() || shape.count() != shape.back()) return {};
  const auto* numbers = static_cast<const float*>(value.stored.values);
  return shape.back() == 1 ? std::vector(channels, *numbers) : std::vector(numbers, numbers + channels);
}

// The step as input `operand` times a scale plus a shift, if it is that.
std::optional<ChannelAffine> as_affine(const Draft& draft, const Node& node, const FormulaStep& step, int operand) {
  const int64_t channels = draft.value(node.outputs[0]).stored.shape.back();
  std::vector<std::vector<float>> others;
  int place = -1;
  for (int i = 0; i < operand_count(step.op); ++i) {
    if (place < 0 && step.terms[i].kind == Term::Kind::input && step.terms[i].index == operand) {
      place = i;
    } else if (auto values = per_channel(draft, node, step.terms[i], channels)) {
      others.push_back(*std::move(values));
    } else {
      return {};
    }
  }
  ChannelAffine affine{std::vector<float>(channels, 1), std::vector<float>(channels, 0)};
  const auto changed = [](std::vector<float> values, const auto& change) {
    std::transform(values.begin(), values.end(), values.begin(), change);
    return values;
  };
  using enum Operation;
  if (step.op == add || step.op == subtract) {
    affine.shift = step.op == subtract && place == 0 ? changed(others[0], std::negate<>()) : others[0];
    if (step.op == subtract && place == 1) affine.scale.assign(channels, -1);
  } else if (step.op == multiply || (step.op == multiply_add && place < 2)) {
    affine.scale = others[0];
    if (step.op == multiply_add) affine.shift = others[1];
  } else if (step.op == divide && place == 0) {
    affine.scale = changed(others[0], [](float value) { return 1 / value; });
  } else {
    return {};
  }
  const bool is_finite =
      std::all_of(affine.scale.begin(), affine.scale.end(), [](float v) { return std::isfinite(v); });
  return is_finite ? std::optional(std::move(affine)) : std::nullopt;
}

// Makes `conv` do the work of the formula `node` too, if it can. It makes that node's input `operand`.
bool take_over(Draft& draft, Node& conv, const Node& node, int operand) {
  const Formula steps = float_steps(node);
  const Value& result = draft.value(node.outputs[0]);
  const auto is_like_result = [&](const std::string& name) {
    return draft.value(name).kind == result.kind && draft.value(name).stored.shape == result.stored.shape;
  };
  if (steps.size() != 1 || !is_like_result(node.inputs[operand]) || conv.attributes.contains("activation"))
    return false;
  const Operation op = steps[0].op;
  if (is_activation(op)) {
    conv.attributes["activation"] = std::string(kOperationNames[static_cast<int>(op)]);
    return true;
  }
  if (conv.attributes.contains("residual")) return false;
  if (const auto affine = as_affine(draft, node, steps[0], operand)) {
    fold_affine(draft.model, conv, *affine, node.outputs[0]);
    return true;
  }
  if (op != Operation::add || conv.op == "conv_transpose" || node.inputs.size() != 2 ||
      !is_like_result(node.inputs[1 - operand]) || !draft.has_telling_shape(result)) {
    return false;
  }
  conv.inputs.push_back(node.inputs[1 - operand]);
  conv.attributes["residual"] = int64_t{1};
  return true;
}

// ---- Squeeze and excite ----

// Passes over the nodes that only reshape a list of channels.
const Node* gate_producer(const Draft& draft, std::string name, std::string_view op) {
  for (;;) {
    const Node* node = draft.sole_producer(name, "permute");
    if (!node) node = draft.sole_producer(name, "reshape");
    if (!node) return draft.sole_producer(name, op);
    if (draft.value(name).stored.shape.back() != draft.value(node->inputs[0]).stored.shape.back()) return nullptr;
    name = node->inputs[0];
  }
}

bool is_dense_layer(const Draft& draft, const Node* node) {
  if (!node || node->inputs.size() != 1 || attribute_of<int64_t>(*node, "groups", 1) != 1) return false;
  const Shape& weight = draft.model.tensor(node->weights.at("weight")).shape;
  return weight[2] * weight[3] == 1 && attribute_of(*node, "pads", Integers(4, 0)) == Integers(4, 0);
}

// The layer that makes a gate, and the gate's function as attributes.
std::pair<const Node*, Attributes> find_gate(const Draft& draft, const std::string& name) {
  const auto activation_of = [](const Node* node) {
    return node ? attribute_of<std::string>(*node, "activation", "identity") : "";
  };
  const Node* squash = gate_producer(draft, name, "formula");
  const Node* layer = gate_producer(draft, squash ? squash->inputs[0] : name, "conv");
  if (!squash) return {activation_of(layer) == "sigmoid" ? layer : nullptr, {{"gate", "sigmoid"}}};
  const Formula steps = float_steps(*squash);
  if (steps.empty() || squash->inputs.size() != 1) return {};
  const std::string text = formula_text(steps);
  const double alpha = steps[0].terms[1].number, beta = steps[0].terms[2].number;
  if (activation_of(layer) == "relu6" && text == "divide x0 6") {
    return {layer, {{"gate", "hard_sigmoid"}, {"alpha", 1.0 / 6}, {"beta", 0.0}}};
  }
  if (activation_of(layer) != "identity") return {};
  if (text == "sigmoid x0") return {layer, {{"gate", "sigmoid"}}};
  if (text != fmt::format("multiply_add x0 {} {}; relu t0; minimum t1 1", alpha, beta)) return {};
  return {layer, {{"gate", "hard_sigmoid"}, {"alpha", alpha}, {"beta", beta}}};
}

std::optional<Node> as_squeeze_excite(const Draft& draft, const Node& product, const std::string& map,
                                      const std::string& gate) {
  const Shape& shape = draft.value(map).stored.shape;
  if (shape.rank() != 4 || draft.value(gate).stored.shape != Shape{shape[0], 1, 1, shape[3]} ||
      draft.value(map).kind != Kind::model || draft.value(product.outputs[0]).kind != Kind::model) {
    return {};
  }
  auto [excite, attributes] = find_gate(draft, gate);
  if (!is_dense_layer(draft, excite)) return {};
  const Node* squeeze = gate_producer(draft, excite->inputs[0], "conv");
  if (!is_dense_layer(draft, squeeze)) return {};
  const Node* mean = gate_producer(draft, squeeze->inputs[0], "reduce");
  if (!mean || mean->inputs[0] != map || attribute_of<std::string>(*mean, "mode", "") != "mean" ||
      attribute_of(*mean, "axes", Integers()) != Integers{1, 3}) {
    return {};
  }
  attributes["activation"] = attribute_of<std::string>(*squeeze, "activation", "identity");
  Node node{product.name, "squeeze_excite", {map}, product.outputs, attributes};
  for (const auto& [role, tensor] : squeeze->weights) node.weights["squeeze_" + role] = tensor;
  for (const auto& [role, tensor] : excite->weights) node.weights["excite_" + role] = tensor;
  return node;
}

bool is_binary(const Node& node, Operation op) {
  const Formula steps = float_steps(node);
  return steps.size() == 1 && steps[0].op == op && node.inputs.size() == 2;
}

}  // namespace

void fill_convolutions(Draft draft) {
  for (Node& node : draft.model.graph.nodes) {
    absorb_padding(draft, node);
    for (int operand = 0; node.op == "formula" && operand < std::ssize(node.inputs); ++operand) {
      for (const char* op : {"conv", "deform_conv", "conv_transpose"}) {
        Node* conv = draft.sole_producer(node.inputs[operand], op);
        if (!conv || !take_over(draft, *conv, node, operand)) continue;
        draft.replace(node, *conv);  // In the formula's place, where a residual is sure to be ready.
        break;
      }
    }
  }
}

void fuse_squeeze_excite(Draft draft) {
  for (Node& node : draft.model.graph.nodes) {
    for (int map = 0; map < 2; ++map) {
      if (is_binary(node, Operation::multiply)) {
        if (auto fused = as_squeeze_excite(draft, node, node.inputs[map], node.inputs[1 - map]))
          node = *std::move(fused);
      } else if (is_binary(node, Operation::add) && draft.value(node.outputs[0]).kind == Kind::model) {
        const Node* scaled = draft.sole_producer(node.inputs[1 - map], "squeeze_excite");
        if (!scaled || scaled->inputs[0] != node.inputs[map] || scaled->attributes.contains("residual")) continue;
        draft.replace(node, *scaled);
        node.attributes["residual"] = int64_t{1};
      }
    }
  }
}

void concatenate_in_place(Draft draft) {
  for (Node& concat : draft.model.graph.nodes) {
    if (concat.op != "concat") continue;
    const Value whole = draft.value(concat.outputs[0]);
    if (attribute_of<int64_t>(concat, "axis", 0) != whole.rank() - 1) continue;
    std::map<Node*, int64_t> writers;  // In the order in which they run, with their first channels.
    Integers places, sizes;
    std::vector<std::string> others;
    int64_t place = 0;
    for (const std::string& input : concat.inputs) {
      Node* conv = draft.sole_producer(input, "conv");
      const int64_t size = draft.value(input).stored.shape.back();
      if (conv && !conv->attributes.contains("residual") && !conv->attributes.contains("into")) {
        writers[conv] = place;
      } else {
        others.push_back(input);
        places.push_back(place);
        sizes.push_back(size);
      }
      place += size;
    }
    // The last axis of a matrix product's neighbours may well grow with the input. That of a map's does not.
    if (writers.empty() || (!others.empty() && !whole.has_fixed_size && whole.order != channels_last_order(4)))
      continue;
    std::string so_far;
    for (const auto& [conv, first] : writers) {
      conv->attributes["into"] = Integers{first, place};
      if (!so_far.empty()) {
        conv->inputs.push_back(so_far);
        conv->attributes["joined"] = int64_t{1};
      }
      so_far = conv->outputs[0] = fmt::format("{}~from{}", concat.outputs[0], first);
      draft.values[so_far] = whole;
    }
    if (others.empty()) {
      std::swap(writers.rbegin()->first->outputs[0], concat.outputs[0]);  // Which leaves the concatenation dead.
    } else {
      concat.inputs = others;
      concat.inputs.push_back(so_far);
      concat.attributes.insert({{"places", places}, {"sizes", sizes}});
    }
  }
}

}  // namespace ws::convert
