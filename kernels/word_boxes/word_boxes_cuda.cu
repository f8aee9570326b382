#include "kernels/device/values.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/word_boxes/geometry.h"

namespace ws::cuda {
namespace {

__device__ __forceinline__ int warp_in_grid() { return static_cast<int>(thread_in_grid() / kWarpSize); }

__device__ __forceinline__ int warp_total(int value) {
  return __shfl_sync(kAllLanes, warp_running_sum(value), kWarpSize - 1);
}

// A warp owns one row of the map.
__global__ void __launch_bounds__(kBlockThreads) count_cells(const WordBoxProblem problem) {
  const int y = warp_in_grid();
  if (y >= problem.height) return;
  int count = 0;
#pragma unroll 4
  for (int x = lane_in_warp(); x < problem.width; x += kWarpSize) count += problem.is_text(y, x);
  count = warp_total(count);
  if (lane_in_warp() == 0) problem.row_counts[y] = count;
}

// A warp owns one row, and adds up the rows above it for itself: there are only hundreds.
__global__ void __launch_bounds__(kBlockThreads) store_cells(const WordBoxProblem problem) {
  const int y = warp_in_grid(), lane = lane_in_warp();
  if (y >= problem.height) return;
  int place = 0;
  for (int row = lane; row < y; row += kWarpSize) place += problem.row_counts[row];
  place = warp_total(place);
  const int end = place + problem.row_counts[y];
  if (lane == 0) {
    problem.row_starts[y + 1] = lesser(end, problem.capacity);
    if (y == 0) problem.row_starts[0] = 0;
    if (y + 1 == problem.height) problem.counts[1] = greater(end - problem.capacity, 0);
  }
  for (int x = lane; place < end; x += kWarpSize) {
    const bool is_text = x < problem.width && problem.is_text(y, x);
    const uint32_t found = __ballot_sync(kAllLanes, is_text);
    const int own = place + __popc(found & lanes_below());
    if (is_text && own < problem.capacity) store_cell(problem, y, x, own);
    place += __popc(found);
  }
}

// A warp owns every so many words, and a lane every 32nd cell of the rows near one.
__global__ void __launch_bounds__(kBlockThreads) elect_boxes(const WordBoxProblem problem, int warps) {
  for (int word = warp_in_grid(); word < problem.counts[0]; word += warps) {
    const Quad kept = quad_at({problem.kept_quads, DType::f32}, word);
    Vote vote = cast_votes(problem, kept, lane_in_warp(), kWarpSize);
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      vote.shift.x[corner] = warp_sum(vote.shift.x[corner]);
      vote.shift.y[corner] = warp_sum(vote.shift.y[corner]);
    }
    vote = {vote.shift, warp_sum(vote.left_weight), warp_sum(vote.right_weight), warp_sum(vote.scores),
            warp_sum(vote.cells)};
    if (lane_in_warp() == 0) problem.boxes[word] = elected_box(kept, vote);
  }
}

}  // namespace

void collect_text_cells(const Queue& queue, const WordBoxProblem& problem) {
  ws::zero(queue, problem.scores, sizeof(float) * problem.capacity);
  launch(queue, warp_per_item(problem.height), count_cells, problem);
  launch(queue, warp_per_item(problem.height), store_cells, problem);
}

void elect_word_boxes(const Queue& queue, const WordBoxProblem& problem) {
  const int warps = queue.device.workers * (kBlockThreads / kWarpSize);
  launch(queue, warp_per_item(warps), elect_boxes, problem, warps);
}

}  // namespace ws::cuda
