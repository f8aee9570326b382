// Where a run starts depends on all the rows before it. So every row first grows the run that it would start, all at
// once, and one warp then has only to hop from each run's end to the next.
#include "kernels/device/launch.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/nms/runs.h"

namespace ws::cuda {
namespace {

// Keeps the guessing linear in the number of rows. Wider than most words on a score map; longer runs end serially.
constexpr int kGuessedRows = 256;

// A thread owns one row.
__global__ void __launch_bounds__(kBlockThreads) guess_runs(const MergeProblem problem) {
  if (thread_in_grid() >= problem.size) return;
  const auto row = static_cast<int>(thread_in_grid());
  Run run = run_from(problem, row);
  extend(problem, run, lesser(row + kGuessedRows, problem.size));
  problem.runs[row] = run;
}

// One warp. A lane owns one row of a window that starts at a true run.
__global__ void __launch_bounds__(kWarpSize) follow_runs(const MergeProblem problem) {
  for (int start = 0; start < problem.size;) {
    const int window = start, row = window + lane_in_warp();
    Run run = row < problem.size ? problem.runs[row] : Run{};
    // Rows that take no part are stepped over all at once.
    uint32_t ahead = __ballot_sync(kAllLanes, run.score > 0);
    bool is_true = false;
    while (ahead != 0) {
      const int lane = __ffs(ahead) - 1;
      if (lane == lane_in_warp()) {
        is_true = true;
        extend(problem, run, problem.size);
      }
      start = __shfl_sync(kAllLanes, run.end, lane);
      ahead = start - window < kWarpSize ? ahead & kAllLanes << (start - window) : 0;
    }
    if (is_true) store_run(problem, row, run);
    start = greater(start, window + kWarpSize);
  }
}

// A thread owns one result.
__global__ void gather_kept(const MergeProblem problem) {
  if (thread_in_grid() < problem.capacity) gather_run(problem, thread_in_grid());
}

}  // namespace

void merge_runs(const Queue& queue, const MergeProblem& problem) {
  launch(queue, thread_per_item(problem.size), guess_runs, problem);
  launch(queue, {1, kWarpSize}, follow_runs, problem);
}

void gather_runs(const Queue& queue, const MergeProblem& problem) {
  launch(queue, thread_per_item(problem.capacity), gather_kept, problem);
}

}  // namespace ws::cuda
