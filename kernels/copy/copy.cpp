#include "kernels/copy/copy.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/formula/operations.h"
#include "kernels/layout/layout.h"

namespace ws {
namespace {

// A batch of dense matrices, each transposed, if that is what the loops do.
std::optional<Shape> as_transposition(const CopyLoops& loops) {
  if (loops.count != 2 && loops.count != 3) return {};
  const CopyLoop rows = loops.at[loops.count - 1], columns = loops.at[loops.count - 2];
  const int64_t area = rows.size * columns.size;
  const CopyLoop batch = loops.count == 3 ? loops.at[0] : CopyLoop{1, area, area};
  const bool fits = rows.target_step == 1 && rows.source_step == columns.size && columns.source_step == 1 &&
                    columns.target_step == rows.size && batch.source_step == area && batch.target_step == area &&
                    std::max({batch.size, rows.size, columns.size}) <= Shape::kMaxSize;
  return fits ? std::optional(Shape{batch.size, rows.size, columns.size}) : std::nullopt;
}

void run(const Queue& queue, CopyProblem problem) {
  problem.count = 1;
  for (const CopyLoop& loop : std::span(problem.loops.at, problem.loops.count)) problem.count *= loop.size;
  if (problem.count > 0) (queue.is_cuda() ? cuda::copy_strided : cpu::copy_strided)(queue, problem);
}

// Joins each loop to the one outside it where both sides just go on. Loops of one turn are dropped.
CopyLoops joined(std::span<const CopyLoop> loops) {
  CopyLoops result;
  for (const CopyLoop& loop : loops) {
    if (loop.size == 1) continue;
    if (result.count > 0) {
      CopyLoop& outer = result.at[result.count - 1];
      if (outer.source_step == loop.size * loop.source_step && outer.target_step == loop.size * loop.target_step) {
        outer = {outer.size * loop.size, loop.source_step, loop.target_step};
        continue;
      }
    }
    result.add(loop);
  }
  if (result.count == 0) result.add({1, 1, 1});
  return result;
}

}  // namespace

CopyLoops CopyLoops::simplified() const {
  CopyLoops sorted = *this;
  const auto is_outside = [](const CopyLoop& a, const CopyLoop& b) {
    return std::abs(a.target_step) > std::abs(b.target_step);
  };
  for (CopyLoop* loop = sorted.at; loop != sorted.at + count; ++loop) {
    std::rotate(std::upper_bound(sorted.at, loop, *loop, is_outside), loop, loop + 1);
  }
  return joined(std::span(sorted.at, count));
}

bool CopyLoops::keeps_order() const {
  return std::all_of(at, at + count,
                     [](const CopyLoop& loop) { return loop.size <= 1 || loop.source_step == loop.target_step; });
}

CopyLoops loops_between(const Strided& source, const Strided& target) {
  require(source.shape == target.shape, "the shape is {}, expected {}", source.shape, target.shape);
  CopyLoops loops;
  for (int axis = 0; axis < source.shape.rank(); ++axis) {
    loops.add({source.shape[axis], source.steps[axis], target.steps[axis]});
  }
  return loops;
}

std::optional<CopyLoops> reshaping_loops(const Strided& source, const Strided& target) {
  require(source.shape.count() == target.shape.count(), "{} cannot be reshaped to {}", source.shape, target.shape);
  if (source.shape.count() == 0) return CopyLoops{{{0, 1, 1}}, 1};
  const auto runs_of = [](const Strided& tensor) {
    const CopyLoops loops = loops_between(tensor, tensor);
    return joined(std::span(loops.at, loops.count));
  };
  CopyLoops from = runs_of(source), to = runs_of(target), loops;
  while (from.count > 0 && to.count > 0) {  // From the inside out, each time using up the shorter of the two runs.
    const CopyLoop read = from.at[from.count - 1], written = to.at[to.count - 1];
    const int64_t size = std::min(read.size, written.size);
    if (std::max(read.size, written.size) % size != 0) return {};
    loops.add({size, read.source_step, written.source_step});
    for (CopyLoops* side : {&from, &to}) {
      CopyLoop& run = side->at[side->count - 1];
      run = {run.size / size, run.source_step * size, 0};
      side->count -= run.size == 1;
    }
  }
  return loops;
}

void copy_strided(const Queue& queue, DType dtype, const void* source, void* target, const CopyLoops& loops) {
  const CopyProblem problem{source, target, 0, static_cast<int>(size_of(dtype)), 0, loops.simplified()};
  // On a GPU that kernel goes through shared memory, so that both sides are coalesced.
  if (const auto shape = as_transposition(problem.loops); shape && queue.is_cuda() && is_float(dtype)) {
    const Queue bits_only{.device = queue.device, .stream = queue.stream, .overflow_to_infinity = true};
    return to_channels_last(bits_only, {source, dtype, *shape}, {target, dtype, channels_last_shape(*shape)});
  }
  run(queue, problem);
}

void fill_strided(const Queue& queue, DType dtype, double value, void* target, const Strided& region) {
  auto bits = static_cast<uint64_t>(saturated_integer(value));
  if (is_float(dtype)) {
    with_float_type(dtype, [&]<class T>(T) {
      const T rounded = from_float<T>(static_cast<float>(value));
      std::memcpy(&bits, &rounded, sizeof(rounded));
    });
  }
  CopyLoops loops = loops_between({region.shape}, region).simplified();
  loops.at[loops.count - 1].source_step = 0;  // Also of the loop that stands in for none.
  run(queue, {nullptr, target, bits, static_cast<int>(size_of(dtype)), 0, loops});
}

void put(const Queue& queue, void* target, const void* source, size_t bytes) {
  if (bytes > 0) (queue.is_cuda() ? cuda::put : copy)(queue, target, source, bytes);
}

}  // namespace ws
