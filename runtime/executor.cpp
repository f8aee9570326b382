#include "runtime/executor.h"

#include <algorithm>

#include "kernels/copy/copy.h"

namespace ws {

size_t Executor::arena_bytes(const RunSize& size) const {
  return plan_memory(program_.lifetimes(), program_.measure(size.inputs, size.scratch_bytes).pieces).total_bytes;
}

std::vector<TensorType> Executor::output_types(const RunSize& size) const {
  const bool is_bound = size_ == size && !varies();
  Program::Sizes other = is_bound ? Program::Sizes() : program_.measure(size.inputs, size.scratch_bytes);
  for (const Program::Step& step : std::span(program_.steps()).subspan(program_.first_counting_step())) {
    program_.measure_step(step, other);
  }
  std::vector<TensorType> types;
  for (const int output : program_.outputs()) {
    const TensorType& type = (is_bound ? sizes_ : other).values[output];
    types.push_back({type.dtype, type.shape});
  }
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
  late_ = {};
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

bool Executor::fits(const Program::Sizes& sizes) const {
  return std::equal(sizes.pieces.begin(), sizes.pieces.end(), plan_.sizes.begin(), plan_.sizes.end(),
                    std::less_equal<>());
}

std::vector<View> Executor::views_of(std::span<const int> values, size_t first_on_host) const {
  std::vector<View> views;
  views.reserve(values.size());
  for (const int value : values) {
    const TensorType& type = sizes_.values[value];
    const int piece = program_.piece_of(value);
    const void* data = views.size() >= first_on_host ? type.values
                       : piece == Program::kNoPiece  ? program_.resident(value)
                                                     : piece_data_[piece];
    views.push_back({const_cast<void*>(data), type.dtype, type.shape});
  }
  return views;
}

Executor::StepViews Executor::views_of(const Program::Step& step) const {
  return {views_of(step.inputs, step.layer->first_planning_input()), views_of(step.outputs)};
}

void Executor::bind(const RunSize& size, size_t budget) {
  if (size_ == size && !varies()) return;
  Program::Sizes sizes = program_.measure(size.inputs, size.scratch_bytes);
  if (!fits(sizes)) {
    require(!fixed_, "the input is larger than the context was prepared for");
    std::vector<size_t> both = sizes.pieces;
    for (size_t piece = 0; piece < plan_.sizes.size(); ++piece) both[piece] = std::max(both[piece], plan_.sizes[piece]);
    MemoryPlan plan = plan_memory(program_.lifetimes(), both);
    lay_out(plan.total_bytes <= budget ? std::move(plan) : plan_memory(program_.lifetimes(), sizes.pieces), {}, budget);
  }
  size_.reset();
  sizes_ = std::move(sizes);
  late_budget_ = budget - std::min(budget, owned_.size());
  piece_data_.clear();
  for (const size_t offset : plan_.offsets) piece_data_.push_back(arena_ + offset);
  inputs_ = views_of(program_.inputs());
  outputs_ = views_of(program_.outputs());
  step_views_.clear();
  for (const Program::Step& step : std::span(program_.steps()).first(program_.first_counting_step())) {
    step_views_.push_back(views_of(step));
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

void Executor::run_step(const Queue& queue, const Program::Step& step, const StepViews& views,
                        Profiler* profiler) const {
  if (step.work == Program::Work::kernel) {
    const auto run = [&] { step.layer->run_all(queue, views.inputs, views.outputs); };
    concerning(step.name, [&] { profiler ? profiler->measure(queue, step.name, step.op, run) : run(); });
  } else if (program_.piece_of(step.outputs[0]) != Program::kNoPiece) {
    put(queue, views.outputs[0].data, sizes_.values[step.outputs[0]].values, views.outputs[0].bytes());
  }
}

void Executor::run_varying_step(Queue queue, int index, Profiler* profiler) {
  const Program::Step& step = program_.steps()[index];
  const auto take = [&](size_t bytes, int last_step) {
    return concerning(step.name, [&] { return late_.take(device_, bytes, index, last_step, late_budget_); });
  };
  size_t& scratch_bytes = sizes_.pieces[Program::kScratchPiece] = 0;
  program_.measure_step(step, sizes_);
  if (scratch_bytes > queue.scratch.size()) queue.scratch = {take(scratch_bytes, index), scratch_bytes};
  for (const int output : step.outputs) {
    const int piece = program_.piece_of(output);
    // Otherwise the step overwrites an input of its own size.
    if (piece != Program::kNoPiece && program_.lifetimes()[piece].first == index) {
      piece_data_[piece] = take(sizes_.pieces[piece], program_.lifetimes()[piece].last);
    }
  }
  const StepViews views = views_of(step);
  run_step(queue, step, views, profiler);
  if (!step.layer->counts_rows()) return;
  int64_t count = 0;
  copy(queue, &count, views.outputs.back().data, sizeof(count));
  wait(queue);
  sizes_.values[step.outputs[0]].shape = with_size(views.outputs[0].shape, 0, count);
}

void Executor::launch(const Queue& queue, Profiler* profiler) {
  const std::vector<Program::Step>& steps = program_.steps();
  for (size_t index = 0; index < step_views_.size(); ++index)
    run_step(queue, steps[index], step_views_[index], profiler);
  if (!varies()) return;
  late_.begin_run();
  for (auto index = static_cast<int>(step_views_.size()); index < std::ssize(steps); ++index) {
    run_varying_step(queue, index, profiler);
  }
  outputs_ = views_of(program_.outputs());
}

void Executor::replay(const Queue& queue) {
  constexpr size_t kMaxRecordings = 16;
  if (varies()) return launch(queue, nullptr);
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
