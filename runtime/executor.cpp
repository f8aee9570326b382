#include "runtime/executor.h"

#include <algorithm>

namespace ws {

size_t Executor::arena_bytes(const RunSize& size) const {
  return plan_memory(program_.lifetimes(), program_.measure(size.inputs, size.scratch_bytes).pieces).total_bytes;
}

std::vector<TensorType> Executor::output_types(const RunSize& size) const {
  const Program::Sizes sizes = program_.measure(size.inputs, size.scratch_bytes);
  std::vector<TensorType> types;
  for (const int output : program_.outputs()) types.push_back(sizes.values[output]);
  return types;
}

void Executor::lay_out(MemoryPlan plan, std::span<std::byte> memory, size_t budget) {
  if (memory.data()) {
    require(memory.size() >= plan.total_bytes, "memory has {} bytes, expected at least {}", memory.size(),
            plan.total_bytes);
    require(reinterpret_cast<uintptr_t>(memory.data()) % Buffer::kAlignment == 0, "memory is not aligned to {} bytes",
            Buffer::kAlignment);
  } else if (plan.total_bytes > budget) {
    fail(ErrorCode::out_of_memory, "this input needs {} bytes, and the memory limit leaves {}", plan.total_bytes,
         budget);
  }
  // The old arena goes first, so that the two never add up. If the new one cannot be had, the next call starts afresh.
  recordings_.clear();
  size_.reset();
  plan_ = {};
  owned_ = {};
  fixed_ = false;
  if (!memory.data()) owned_ = Buffer(device_, plan.total_bytes);
  arena_ = memory.data() ? memory.data() : owned_.data();
  plan_ = std::move(plan);
}

void Executor::fix_arena(const RunSize& largest, std::span<std::byte> memory, size_t budget) {
  lay_out(plan_memory(program_.lifetimes(), program_.measure(largest.inputs, largest.scratch_bytes).pieces), memory,
          budget);
  fixed_ = true;
}

void Executor::bind(const RunSize& size, size_t budget) {
  if (size_ == size) return;
  const Program::Sizes sizes = program_.measure(size.inputs, size.scratch_bytes);
  if (!std::equal(sizes.pieces.begin(), sizes.pieces.end(), plan_.sizes.begin(), plan_.sizes.end(),
                  std::less_equal<>())) {
    require(!fixed_, "the input is larger than the context was prepared for");
    std::vector<size_t> both = sizes.pieces;
    for (size_t piece = 0; piece < plan_.sizes.size(); ++piece) both[piece] = std::max(both[piece], plan_.sizes[piece]);
    MemoryPlan plan = plan_memory(program_.lifetimes(), both);
    lay_out(plan.total_bytes <= budget ? std::move(plan) : plan_memory(program_.lifetimes(), sizes.pieces), {}, budget);
  }
  const auto view_of = [&](int value) {
    return View{arena_ + plan_.offsets[program_.piece_of(value)], sizes.values[value].dtype, sizes.values[value].shape};
  };
  const auto views_of = [&](const std::vector<int>& values) {
    std::vector<View> views(values.size());
    std::transform(values.begin(), values.end(), views.begin(), view_of);
    return views;
  };
  size_.reset();
  inputs_ = views_of(program_.inputs());
  outputs_ = views_of(program_.outputs());
  step_views_.clear();
  for (const Program::Step& step : program_.steps()) {
    step_views_.push_back({views_of(step.inputs), views_of(step.outputs)});
  }
  size_ = size;
}

std::span<std::byte> Executor::scratch() const {
  return {arena_ + plan_.offsets[Program::kScratchPiece], plan_.sizes[Program::kScratchPiece]};
}

void Executor::tune() const {
  for (size_t index = 0; index < step_views_.size(); ++index) {
    const Program::Step& step = program_.steps()[index];
    concerning(step.name, [&] { step.layer->tune(step_views_[index].inputs); });
  }
}

void Executor::launch(const Queue& queue, Profiler* profiler) const {
  for (size_t index = 0; index < step_views_.size(); ++index) {
    const Program::Step& step = program_.steps()[index];
    const StepViews& views = step_views_[index];
    const auto run = [&] { step.layer->run_all(queue, views.inputs, views.outputs); };
    concerning(step.name, [&] { profiler ? profiler->measure(queue, step.name, step.op, run) : run(); });
  }
}

void Executor::replay(const Queue& queue) {
  constexpr size_t kMaxRecordings = 16;
  const auto found =
      std::find_if(recordings_.begin(), recordings_.end(), [&](const Recording& r) { return r.size == size_; });
  if (found == recordings_.end()) {  // Recording costs more than it saves on a size that never returns.
    recordings_.push_front({size_.value()});
    if (recordings_.size() > kMaxRecordings) recordings_.pop_back();
    return launch(queue, nullptr);
  }
  recordings_.splice(recordings_.begin(), recordings_, found);
  if (!found->graph) found->graph = cuda::capture(queue.stream, [&] { launch(queue, nullptr); });
  cuda::replay(queue.stream, found->graph.get());
}

}  // namespace ws
