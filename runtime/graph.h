// A network as data. Values are named, channels last unless noted, and made by exactly one input or node.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/core/dtype.h"

namespace ws {

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>>;

struct Node {
  std::string name, op;
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute> attributes;
  std::map<std::string, std::string> weights;  // From a role, such as "bias", to a tensor's name.
};

struct GraphInput {
  static constexpr int64_t kAnySize = -1;

  std::string name;
  std::vector<int64_t> sizes;  // In the source model's layout, channels second.
  // Set for plain data such as boxes and labels, which keep this type and their layout. A feature map takes the model's
  // precision and is turned channels last.
  std::optional<DType> plain_type;
};

struct Graph {
  static constexpr size_t kMaxNodes = 20000;

  std::vector<GraphInput> inputs;
  std::vector<Node> nodes;  // In an order in which they can run.
  std::vector<std::string> outputs;
  // For values that are not simply channels last: which of the source model's axes each of ours is.
  std::map<std::string, std::vector<int>> axis_orders;
};

bool is_axis_order(std::span<const int> order);
void require_valid(const Graph& graph);
// Removes the nodes that no output depends on.
void drop_dead_nodes(Graph& graph);

}  // namespace ws
