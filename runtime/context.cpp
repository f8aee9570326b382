#include "runtime/context.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"

namespace ws {
namespace {

Graph pruned(Graph graph) {
  require_valid(graph);
  drop_dead_nodes(graph);
  return graph;
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model, Graph graph, ContextOptions options)
    : model_(std::move(model)),
      graph_(pruned(std::move(graph))),
      options_(std::move(options)),
      stream_(create_stream(model_->device())),
      overflow_(model_->device(), sizeof(int32_t)),
      executor_(*model_, graph_, model_->dtype()) {}

size_t Context::budget_replacing(size_t owned_bytes) const {
  const size_t held = staging_.size() + executor_.owned_bytes() + (f32_executor_ ? f32_executor_->owned_bytes() : 0);
  return options_.memory_limit_bytes - std::min(options_.memory_limit_bytes, held - owned_bytes);
}

void Context::prepare(const RunSize& largest, std::span<std::byte> memory) {
  const DeviceScope scope(model_->device());
  executor_.fix_arena(largest, memory, budget_replacing(executor_.owned_bytes()));
  executor_.bind(largest, 0);
  executor_.tune();
}

void Context::enqueue(const Job& job, void* stream, int32_t* overflow) {
  require(executor_.is_fixed(), "the context must be prepared before work is enqueued");
  require(!executor_.varies(), "this model's sizes depend on the data, so it needs a blocking call");
  const DeviceScope scope(model_->device());
  const cpu::TeamScope team;
  executor_.bind(job.size, 0);
  const Queue queue{model_->device(), stream, executor_.scratch(), overflow};
  require_overflow_flag(queue, model_->dtype());
  if (overflow) zero(queue, overflow, sizeof(*overflow));
  job.write_inputs(queue, executor_.inputs());
  executor_.launch(queue, nullptr);
  job.read_outputs(queue, executor_.outputs());
}

bool Context::run_fits(Executor& executor, const Job& job) {
  executor.bind(job.size, budget_replacing(executor.owned_bytes()));
  executor.tune();
  const Queue queue{model_->device(), stream_.get(), executor.scratch(), overflow_.as<int32_t>()};
  zero(queue, queue.overflow, sizeof(int32_t));
  job.write_inputs(queue, executor.inputs());
  profiler_.clear();
  if (queue.is_cuda() && !options_.profile) {
    executor.replay(queue);
  } else {
    executor.launch(queue, options_.profile ? &profiler_ : nullptr);
  }
  job.read_outputs(queue, executor.outputs());
  int32_t overflowed = 0;
  copy(queue, &overflowed, queue.overflow, sizeof(overflowed));
  wait(queue);
  return overflowed == 0;
}

void Context::run(const Job& job) {
  const DeviceScope scope(model_->device());
  const cpu::TeamScope team;
  if (run_fits(executor_, job)) return;
  if (model_->dtype() == DType::f16) {
    if (options_.log) options_.log("f16 overflowed; running this input again in f32");
    if (!f32_executor_) f32_executor_.emplace(*model_, graph_, DType::f32);
    if (run_fits(*f32_executor_, job)) return;
  }
  fail(ErrorCode::invalid_argument, "a result does not fit its f16 output tensor; give an f32 or bf16 one");
}

std::byte* Context::staging(size_t bytes) {
  if (bytes <= staging_.size()) return staging_.data();
  const size_t budget = budget_replacing(staging_.size());
  if (bytes > budget)
    fail(ErrorCode::out_of_memory, "copying this input needs {} bytes, and the memory limit leaves {}", bytes, budget);
  staging_ = {};
  staging_ = Buffer(model_->device(), bytes);
  return staging_.data();
}

}  // namespace ws
