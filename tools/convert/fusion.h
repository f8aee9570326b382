// The passes that make an imported graph fast.
#pragma once

#include "kernels/formula/formula.h"
#include "tools/convert/builder.h"

namespace ws::convert {

void fuse(Builder::Result& imported);

// A graph during one pass. A node that a pass makes needless is left in place, and is dropped afterwards.
class Draft {
 public:
  explicit Draft(Builder::Result& imported);
  ~Draft() { drop_dead_nodes(model.graph); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Value& value(const std::string& name) const { return values.at(name); }
  Node* producer(const std::string& name) const;
  // If it is of this operator, and nothing else reads the value.
  Node* sole_producer(const std::string& name, std::string_view op) const;
  // A graph output is read by null.
  const std::vector<Node*>& readers(const std::string& name) { return readers_[name]; }
  // Puts `node` where `place` is. It must make the same value.
  void replace(Node& place, Node node);

  // Whether a tensor that has this one's shape in the example has it at every size, and is not broadcast to it.
  bool has_telling_shape(const Value& value) const;

  ModelFile& model;
  std::map<std::string, Value>& values;

 private:
  std::map<std::string, Node*> producers_;
  std::map<std::string, std::vector<Node*>> readers_;
};

// The steps of a formula node that computes in floats; empty for any other node.
Formula float_steps(const Node& node);

template <class T>
T attribute_of(const Node& node, const std::string& name, T fallback) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? fallback : std::get<T>(found->second);
}

// Replaces a spelled-out ReLU6, sigmoid, hard-swish, SiLU or GELU, however it is spelled, by one step.
void name_activations(Draft draft);
// Moves zero padding before a window layer, and scales, sums and activations after a convolution, into it.
void fill_convolutions(Draft draft);
void fuse_squeeze_excite(Draft draft);
// Joins formulas, each of which is the only reader of the one before.
void join_formulas(Draft draft);
// Has convolutions write their part of a concatenation themselves.
void concatenate_in_place(Draft draft);
// Lets a formula overwrite an input that nothing reads later.
void compute_in_place(Draft draft);

}  // namespace ws::convert
