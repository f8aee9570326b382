#include "kernels/device/values.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/word_strip/geometry.h"

namespace ws::cuda {
namespace {

// One warp; a lane owns every 32nd slot.
__global__ void __launch_bounds__(kWarpSize) place_words(const StripProblem problem) {
  const int waiting = problem.waiting();
  int words = 0, filled = 0;
  for (int first = 0; first < problem.slots; first += kWarpSize) {
    const int slot = first + lane_in_warp();
    // Once a word has not fitted, none after it is taken.
    const bool is_next = slot < waiting && words == first;
    const int length = is_next ? word_columns(problem.boxes[slot]) : 0, end = filled + warp_running_sum(length + 1);
    const bool fits = is_next && end <= problem.columns;
    words += __popc(__ballot_sync(kAllLanes, fits));
    filled = -warp_least(-(fits ? end : filled));
    if (slot >= problem.slots) continue;
    problem.starts[slot] = fits ? end - length - 1 : filled;
    problem.lengths[slot] = fits ? length : 0;
  }
  if (lane_in_warp() != 0) return;
  problem.taken[0] = words;
  problem.taken[1] = filled;
}

// A thread owns one column.
__global__ void __launch_bounds__(kBlockThreads) slice_words(const StripProblem problem) {
  if (thread_in_grid() < problem.columns) store_column_roi(problem, thread_in_grid());
}

// A warp owns one gap.
__global__ void __launch_bounds__(kBlockThreads) clear_gaps(const GapProblem problem, bool in_chunks) {
  const int64_t slot = thread_in_grid() / kWarpSize, step = in_chunks ? kChunkBytes : 1;
  std::byte* gap = slot < problem.slots ? problem.gap(slot) : nullptr;
  for (int64_t at = lane_in_warp() * step; gap && at < problem.column_bytes; at += kWarpSize * step) {
    if (in_chunks) {
      store_chunk(gap + at, {});
    } else {
      gap[at] = {};
    }
  }
}

}  // namespace

void plan_word_strip(const Queue& queue, const StripProblem& problem) {
  launch(queue, {1, kWarpSize}, place_words, problem);
  launch(queue, thread_per_item(problem.columns), slice_words, problem);
}

void clear_word_gaps(const Queue& queue, const GapProblem& problem) {
  launch(queue, warp_per_item(problem.slots), clear_gaps, problem,
         problem.column_bytes % kChunkBytes == 0 && chunk_aligned({problem.strip}));
}

}  // namespace ws::cuda
