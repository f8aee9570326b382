#pragma once

#include "runtime/memory_plan.h"
#include "runtime/model.h"

namespace ws {

// A graph resolved for running in one precision: its layers in order, and which piece of the arena each value uses.
// None of it depends on the inputs' sizes. Values are numbered from the graph's inputs on.
class Program {
 public:
  struct Step {
    std::string name, op;
    std::shared_ptr<const Layer> layer;
    std::vector<int> inputs, outputs;
  };

  // What one set of input sizes needs.
  struct Sizes {
    std::vector<TensorType> values;
    std::vector<size_t> pieces;  // In bytes.
  };

  static constexpr int kScratchPiece = 0;

  Program(const Model& model, const Graph& graph, DType dtype);

  Sizes measure(std::span<const Shape> input_shapes, size_t least_scratch_bytes) const;

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<int>& inputs() const { return inputs_; }
  const std::vector<int>& outputs() const { return outputs_; }
  const std::vector<Lifetime>& lifetimes() const { return lifetimes_; }
  int piece_of(int value) const { return pieces_[value]; }

 private:
  void assign_pieces();

  Device device_;
  std::vector<DType> input_types_;
  std::vector<Step> steps_;
  std::vector<int> inputs_, outputs_, pieces_;
  std::vector<Lifetime> lifetimes_;
};

}  // namespace ws
