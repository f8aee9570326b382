#include "runtime/graph.h"

#include <algorithm>
#include <set>

#include "kernels/core/shape.h"

namespace ws {

bool is_axis_order(std::span<const int> order) {
  constexpr int kAxes[Shape::kMaxRank] = {0, 1, 2, 3, 4, 5};
  return order.size() <= std::size(kAxes) && std::is_permutation(order.begin(), order.end(), kAxes);
}

void require_valid(const Graph& graph) {
  require(graph.nodes.size() + graph.inputs.size() <= Graph::kMaxNodes, "the graph has {} nodes, expected at most {}",
          graph.nodes.size() + graph.inputs.size(), Graph::kMaxNodes);
  require(!graph.inputs.empty() && !graph.outputs.empty(), "the graph needs an input and an output");
  std::set<std::string_view> known;
  const auto define = [&](const std::string& name) {
    require(known.insert(name).second, "two values are named {}", name);
  };
  for (const GraphInput& input : graph.inputs) {
    require(input.sizes.size() <= Shape::kMaxRank, "input {} has {} dimensions", input.name, input.sizes.size());
    define(input.name);
  }
  for (const Node& node : graph.nodes) {
    require(!node.outputs.empty(), "{} has no output", node.name);
    for (const std::string& input : node.inputs) {
      require(known.contains(input), "{} reads {}, which nothing before it makes", node.name, input);
    }
    std::for_each(node.outputs.begin(), node.outputs.end(), define);
  }
  for (const std::string& output : graph.outputs)
    require(known.contains(output), "the model has no value named {}", output);
  for (const auto& [name, order] : graph.axis_orders) {
    require(is_axis_order(order), "the axis order of {} does not name each axis once", name);
  }
}

void drop_dead_nodes(Graph& graph) {
  std::set<std::string> needed(graph.outputs.begin(), graph.outputs.end());
  const auto is_dead = [&](const Node& node) {
    return std::none_of(node.outputs.begin(), node.outputs.end(),
                        [&](const std::string& name) { return needed.contains(name); });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_dead(*node)) needed.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(graph.nodes, is_dead);
}

}  // namespace ws
