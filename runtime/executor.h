#pragma once

#include <list>

#include "kernels/core/buffer.h"
#include "runtime/late_memory.h"
#include "runtime/profiler.h"
#include "runtime/program.h"

namespace ws {

// The sizes of one run. Whatever writes the inputs may ask for scratch too.
struct RunSize {
  std::vector<Shape> inputs;  // Channels last.
  size_t scratch_bytes = 0;

  bool operator==(const RunSize&) const = default;
};

// A program with its arena. A smaller run reuses the offsets of a larger one, so memory stays flat over mixed sizes.
class Executor {
 public:
  Executor(const Model& model, const Graph& graph, DType dtype)
      : device_(model.device()), program_(model, graph, dtype) {}

  size_t arena_bytes(const RunSize& size) const;
  // Sizes that depend on the data are taken at their largest.
  std::vector<TensorType> output_types(const RunSize& size) const;
  size_t owned_bytes() const { return owned_.size() + late_.bytes(); }
  bool is_fixed() const { return fixed_; }
  // Whether some sizes depend on the data. A launch then waits for each count, and the outputs are known only after it.
  bool varies() const { return program_.first_counting_step() < program_.steps().size(); }

  // Lays the arena out for `largest`, for good: in `memory`, or if that is null in our own, of at most `budget` bytes.
  void fix_arena(const RunSize& largest, std::span<std::byte> memory, size_t budget);
  // Makes `size` the current one. An arena that is not fixed grows if it must, up to `budget` bytes.
  void bind(const RunSize& size, size_t budget);

  // These are of the current size.
  std::span<std::byte> scratch() const;
  std::span<const View> inputs() const { return inputs_; }
  std::span<const View> outputs() const { return outputs_; }
  void tune() const;
  void launch(const Queue& queue, Profiler* profiler);
  // As launch, but from a CUDA graph once a size has come twice. The queue must be the same every time.
  void replay(const Queue& queue);

 private:
  struct Recording {
    RunSize size;
    cuda::Handle graph{nullptr, nullptr};
  };

  struct StepViews {
    std::vector<View> inputs, outputs;
  };

  void lay_out(MemoryPlan plan, std::span<std::byte> memory, size_t budget);
  bool fits(const Program::Sizes& sizes) const;
  std::vector<View> views_of(std::span<const int> values, size_t first_on_host = SIZE_MAX) const;
  StepViews views_of(const Program::Step& step) const;
  void run_step(const Queue& queue, const Program::Step& step, const StepViews& views, Profiler* profiler) const;
  void run_varying_step(Queue queue, int index, Profiler* profiler);

  Device device_;
  Program program_;
  MemoryPlan plan_;
  Buffer owned_;
  std::byte* arena_ = nullptr;
  std::vector<std::byte*> piece_data_;
  LateMemory late_;
  size_t late_budget_ = 0;
  bool fixed_ = false;
  std::optional<RunSize> size_;
  Program::Sizes sizes_;
  std::vector<View> inputs_, outputs_;
  std::vector<StepViews> step_views_;
  std::list<Recording> recordings_;  // The most recently used first.
};

}  // namespace ws
