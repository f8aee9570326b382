#include <algorithm>
#include <cmath>

#include "tools/convert/fusion.h"

namespace ws::convert {
namespace {

using Samples = std::vector<float>;

// Close together where activations bend, and far out to catch any clipping.
Samples sample_points() {
  Samples points;
  for (int i = -400; i <= 400; ++i) points.push_back(static_cast<float>(i) / 37);
  for (int exponent = 4; exponent <= 60; exponent += 2) {
    for (const float sign : {-1.0f, 1.0f}) points.push_back(std::ldexp(sign, exponent));
  }
  return points;
}

Samples sampled(const Formula& steps, const std::vector<const Samples*>& inputs) {
  Samples result(inputs[0]->size());
  const Shape shape{std::ssize(result)};
  std::vector<FormulaInput> operands;
  operands.reserve(inputs.size());
  for (const Samples* input : inputs) operands.push_back({input->data(), DType::f32, dense(shape)});
  evaluate({}, compile(steps, inputs.size(), false), operands, {result.data(), DType::f32, shape});
  return result;
}

// No jump can hide between two samples of these.
bool is_smooth(const Formula& steps) {
  return !steps.empty() && std::all_of(steps.begin(), steps.end(), [](const FormulaStep& step) {
    using enum Operation;
    return is_activation(step.op) || step.op == erf || step.op == exp || (step.op >= add && step.op <= divide) ||
           step.op == minimum || step.op == maximum || step.op == multiply_add;
  });
}

class ActivationFinder {
 public:
  ActivationFinder() : points_(sample_points()) {
    using enum Operation;
    for (const Operation op : {relu, relu6, sigmoid, hard_swish, silu, gelu}) {
      curves_[op] = sampled({{op, {Term::input(0)}}}, {&points_});
    }
  }

  // Follows the formulas that depend on `root` alone, and replaces those that turn out to be an activation of it.
  void search(Draft& draft, const std::string& root) const {
    constexpr size_t kMaxSpelling = 10;
    std::map<std::string, Samples> known{{root, points_}};
    std::vector<std::string> open{root};
    while (!open.empty() && known.size() <= kMaxSpelling) {
      const std::vector<Node*>& readers = draft.readers(open.back());
      open.pop_back();
      for (Node* node : readers) {
        if (!node || known.contains(node->outputs[0]) || !draft.value(node->outputs[0]).is_float()) continue;
        std::vector<const Samples*> inputs;
        for (const std::string& input : node->inputs) inputs.push_back(known.contains(input) ? &known[input] : nullptr);
        const Formula steps = float_steps(*node);
        if (!is_smooth(steps) || std::count(inputs.begin(), inputs.end(), nullptr) > 0) continue;
        const Samples& samples = known[node->outputs[0]] = sampled(steps, inputs);
        open.push_back(node->outputs[0]);
        if (const auto op = activation_with(samples)) {
          node->inputs = {root};
          node->attributes["steps"] = formula_text({{*op, {Term::input(0)}}});
        }
      }
    }
  }

 private:
  std::optional<Operation> activation_with(const Samples& samples) const {
    const auto is_close = [](float a, float b) { return std::abs(a - b) <= 2e-6f * std::max(1.0f, std::abs(b)); };
    for (const auto& [op, curve] : curves_) {
      if (std::equal(samples.begin(), samples.end(), curve.begin(), is_close)) return op;
    }
    return {};
  }

  Samples points_;
  std::map<Operation, Samples> curves_;
};

// `consumer` with the steps of `producer` in front of its own, if they fit one pass.
std::optional<Node> joined(const Node& producer, const Node& consumer) {
  Node node = consumer;
  node.inputs = producer.inputs;
  Formula steps = float_steps(producer);
  const auto before = static_cast<int>(steps.size());
  for (FormulaStep step : float_steps(consumer)) {
    for (Term& term : step.terms) {
      if (term.kind == Term::Kind::step) {
        term.index += before;
      } else if (term.kind == Term::Kind::input) {
        const std::string& name = consumer.inputs[term.index];
        const auto place = std::find(node.inputs.begin(), node.inputs.end(), name);
        term = name == producer.outputs[0] ? Term::step(before - 1)
                                           : Term::input(static_cast<int>(place - node.inputs.begin()));
        if (term.kind == Term::Kind::input && place == node.inputs.end()) node.inputs.push_back(name);
      }
    }
    steps.push_back(step);
  }
  node.attributes["steps"] = formula_text(steps);
  return fits_one_pass(steps, node.inputs.size()) ? std::optional(node) : std::nullopt;
}

bool gives_floats_or_truth(const Node& node, const Value& value) {
  const Formula steps = float_steps(node);
  return !steps.empty() &&
         (value.is_float() || (steps.back().op >= Operation::equal && steps.back().op <= Operation::less_equal));
}

}  // namespace

void name_activations(Draft draft) {
  const ActivationFinder finder;
  for (const auto& [name, value] : draft.values) {
    if (value.is_float() && value.known == Known::when_run) finder.search(draft, name);
  }
}

void join_formulas(Draft draft) {
  for (Node& node : draft.model.graph.nodes) {
    if (float_steps(node).empty()) continue;
    const Value& result = draft.value(node.outputs[0]);
    for (const std::string& input : std::vector(node.inputs)) {
      const Node* producer = draft.sole_producer(input, "formula");
      const Value& value = draft.value(input);
      // A smaller tensor would be worked out again for each element that it is broadcast to.
      if (!producer || !gives_floats_or_truth(*producer, value) || value.known != result.known ||
          value.stored.shape.count() != result.stored.shape.count()) {
        continue;
      }
      if (auto both = joined(*producer, node)) node = *std::move(both);
    }
  }
}

void compute_in_place(Draft draft) {
  for (Node& node : draft.model.graph.nodes) {
    if (node.op != "formula") continue;
    const Value& result = draft.value(node.outputs[0]);
    if (node.inputs.size() > 1 && !draft.has_telling_shape(result)) continue;
    for (int64_t index = 0; index < std::ssize(node.inputs); ++index) {
      const Value& input = draft.value(node.inputs[index]);
      if (input.known == Known::when_run && input.kind == result.kind && input.stored.shape == result.stored.shape &&
          draft.readers(node.inputs[index]).back() == &node) {
        node.attributes["in_place"] = index;
      }
    }
  }
}

}  // namespace ws::convert
