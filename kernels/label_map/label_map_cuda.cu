#include "kernels/device/launch.cuh"
#include "kernels/label_map/label_map.h"

namespace ws::cuda {
namespace {

constexpr int kRun = 8;

// A thread owns a run of pixels in a row. It labels together those between the same two columns of cells, which is
// all of them at the usual stride, so that a class costs four loads for the run.
__global__ void __launch_bounds__(kBlockThreads) label_runs(const LabelProblem problem, int runs_in_row) {
  const int64_t row = thread_in_grid() / runs_in_row;
  if (row >= int64_t{problem.in.batch} * problem.height) return;
  const int first = static_cast<int>(thread_in_grid() - row * runs_in_row) * kRun;
  const int count = lesser(kRun, problem.width - first);
  const AxisTaps rows = problem.rows_of(row);
  uint64_t packed = 0;
  for (int done = 0; done < count;) {
    const int column = static_cast<int>(problem.position_x(first + done));
    float fractions[kRun], best[kRun];
    int labels[kRun] = {};
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      fractions[i] = problem.position_x(first + i) - static_cast<float>(column);
      best[i] = -INFINITY;
    }
    for (int label = 0; label < problem.in.channels; ++label) {
      const ScoreLine line = problem.line(rows, column, label);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const float score = fractions[i] * line.rise + line.start;
        labels[i] = score > best[i] ? label : labels[i];
        best[i] = fmaxf(best[i], score);
      }
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (fractions[i] < 0 || fractions[i] >= 1) continue;
      packed |= static_cast<uint64_t>(labels[i]) << 8 * i;
      done = i + 1;
    }
  }
  uint8_t* target = problem.labels + row * problem.width + first;
  if (count == kRun && reinterpret_cast<uintptr_t>(target) % kRun == 0) {
    *reinterpret_cast<uint64_t*>(target) = packed;
  } else {
    for (int i = 0; i < count; ++i) target[i] = static_cast<uint8_t>(packed >> 8 * i);
  }
}

}  // namespace

void label_map(const Queue& queue, const LabelProblem& problem) {
  const int runs_in_row = ceil_div(problem.width, kRun);
  launch(queue, thread_per_item(int64_t{problem.in.batch} * problem.height * runs_in_row), label_runs, problem,
         runs_in_row);
}

}  // namespace ws::cuda
