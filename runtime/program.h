#pragma once

#include "runtime/host_values.h"
#include "runtime/memory_plan.h"
#include "runtime/model.h"

namespace ws {

// A graph resolved for running in one precision: its layers in order, and which piece of the arena each value uses.
// None of it depends on the inputs' sizes. Values are numbered from the graph's inputs on.
class Program {
 public:
  enum class Work { kernel, planned, none };

  struct Step {
    std::string name, op;
    std::shared_ptr<const Layer> layer;
    std::vector<int> inputs, outputs;
    Work work = Work::kernel;  // A planned step has a piece only if a kernel reads its result, which is put there.
  };

  // What one set of input sizes needs.
  struct Sizes {
    std::vector<TensorType> values;
    std::vector<HostBytes> storage;  // For each value.
    std::vector<size_t> pieces;      // In bytes.
  };

  static constexpr int kScratchPiece = 0, kNoPiece = -1;

  Program(const Model& model, const Graph& graph, DType dtype);

  // Up to the first step that counts its rows.
  Sizes measure(std::span<const Shape> input_shapes, size_t least_scratch_bytes) const;
  // Sets the step's outputs from its inputs, and grows the pieces to suit.
  void measure_step(const Step& step, Sizes& sizes) const;

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<int>& inputs() const { return inputs_; }
  const std::vector<int>& outputs() const { return outputs_; }
  const std::vector<Lifetime>& lifetimes() const { return lifetimes_; }
  int piece_of(int value) const { return pieces_[value]; }
  // Of a constant; otherwise null.
  const void* resident(int value) const { return residents_[value]; }
  // The first step that counts its rows, or the number of steps.
  size_t first_counting_step() const { return first_counting_step_; }

 private:
  void place_steps();
  void assign_pieces();
  void make_room(int value, Sizes& sizes) const;

  Device device_;
  std::vector<DType> input_types_;
  std::vector<Step> steps_;
  std::vector<int> inputs_, outputs_, pieces_;
  std::vector<const void*> residents_;
  std::vector<Lifetime> lifetimes_;
  size_t first_counting_step_ = 0;
};

}  // namespace ws
