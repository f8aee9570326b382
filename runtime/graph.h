// A network as data. Values are named, channels last, and made by exactly one input or node.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace ws {

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>>;

struct Node {
  std::string name, op;
  std::vector<std::string> inputs;
  std::string output;
  std::map<std::string, Attribute> attributes;
  std::map<std::string, std::string> weights;  // From a role, such as "bias", to a tensor's name.
};

struct GraphInput {
  static constexpr int64_t kAnySize = -1;

  std::string name;
  std::vector<int64_t> sizes;  // In the source model's layout, channels second.
};

struct Graph {
  static constexpr size_t kMaxNodes = 20000;

  std::vector<GraphInput> inputs;
  std::vector<Node> nodes;  // In an order in which they can run.
  std::vector<std::string> outputs;
};

void require_valid(const Graph& graph);
// Removes the nodes that no output depends on.
void drop_dead_nodes(Graph& graph);

}  // namespace ws
