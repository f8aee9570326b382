#pragma once

#include "runtime/executor.h"

namespace ws {

struct ContextOptions {
  size_t memory_limit_bytes = SIZE_MAX;
  bool profile = false;
  std::function<void(const std::string&)> log;
};

// One run: its size, and how its inputs get into the arena and its outputs out of it. After an f16 overflow both
// functions are called again, with f32 tensors.
struct Job {
  RunSize size;
  std::function<void(const Queue&, std::span<const View>)> write_inputs, read_outputs;
};

// Everything that changes while a model runs. For one thread at a time.
class Context {
 public:
  // `graph` is the model's, possibly with other outputs or with further nodes.
  Context(std::shared_ptr<const Model> model, Graph graph, ContextOptions options);

  const Model& model() const { return *model_; }
  const Graph& graph() const { return graph_; }
  const Executor& executor() const { return executor_; }

  // After this the arena never moves, and runs up to `largest` can be enqueued. `memory` may be null.
  void prepare(const RunSize& largest, std::span<std::byte> memory);
  // Neither allocates on the device nor waits. `overflow` is cleared first, and may be null unless the model is f16.
  void enqueue(const Job& job, void* stream, int32_t* overflow);
  // Blocks, and runs again in f32 if f16 overflows.
  void run(const Job& job);

  // Device memory through which a blocking run passes host data. It is valid until the next call of this.
  std::byte* staging(size_t bytes);
  size_t staging_bytes() const { return staging_.size(); }
  // Of the last blocking run, if the options ask for a profile.
  const std::vector<LayerTime>& layer_times() { return profiler_.times(); }

 private:
  size_t budget_replacing(size_t owned_bytes) const;
  bool run_fits(Executor& executor, const Job& job);

  std::shared_ptr<const Model> model_;
  Graph graph_;
  ContextOptions options_;
  cuda::Handle stream_;
  Buffer overflow_, staging_;
  Executor executor_;
  std::optional<Executor> f32_executor_;
  Profiler profiler_;
};

}  // namespace ws
