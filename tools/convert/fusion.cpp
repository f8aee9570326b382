#include "tools/convert/fusion.h"

#include <algorithm>

#include "layers/passes.h"

namespace ws::convert {

void fuse(Builder::Result& imported) {
  name_activations(Draft(imported));
  fill_convolutions(Draft(imported));
  optimize(imported.model);
  fuse_squeeze_excite(Draft(imported));
  join_formulas(Draft(imported));
  concatenate_in_place(Draft(imported));
  compute_in_place(Draft(imported));
}

Draft::Draft(Builder::Result& imported) : model(imported.model), values(imported.values) {
  for (Node& node : model.graph.nodes) {
    for (const std::string& input : node.inputs) readers_[input].push_back(&node);
    for (const std::string& output : node.outputs) producers_[output] = &node;
  }
  for (const std::string& output : model.graph.outputs) readers_[output].push_back(nullptr);
}

Node* Draft::producer(const std::string& name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

Node* Draft::sole_producer(const std::string& name, std::string_view op) const {
  Node* node = producer(name);
  return node && node->op == op && readers_.at(name).size() == 1 ? node : nullptr;
}

void Draft::replace(Node& place, Node node) {
  node.outputs = place.outputs;
  place = std::move(node);
}

bool Draft::has_telling_shape(const Value& value) const {
  if (value.has_fixed_size) return true;
  for (int axis = 1; axis + 1 < value.rank(); ++axis) {
    if (value.stored.shape[axis] == 1) return false;  // It may be longer at other sizes.
  }
  const std::vector<GraphInput>& inputs = model.graph.inputs;
  return std::count_if(inputs.begin(), inputs.end(),
                       [&](const GraphInput& input) { return !values.at(input.name).has_fixed_size; }) <= 1;
}

Formula float_steps(const Node& node) {
  if (node.op != "formula" || node.attributes.contains("integers")) return {};
  return parse_formula(attribute_of<std::string>(node, "steps", ""));
}

}  // namespace ws::convert
