#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/score/score.h"

namespace ws::cuda {
namespace {

constexpr int kWarpRows = 4;

// A warp owns four rows of the database, which share each load of a query.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) score_rows(const ScoreProblem problem) {
  const int64_t first_row = thread_in_grid() / kWarpSize * kWarpRows;
  if (first_row >= problem.rows) return;
  for (int64_t query = 0; query < problem.query_count; ++query) {
    float sums[kWarpRows] = {};
    for (int c = lane_in_warp() * kWidth; c < problem.width; c += kWarpSize * kWidth) {
      const auto wanted = load<kWidth>(problem.queries + query * problem.width + c);
#pragma unroll
      for (int i = 0; i < kWarpRows; ++i) {
        const int64_t row = lesser(first_row + i, problem.rows - 1);
        const auto values = load<kWidth>(static_cast<const T*>(problem.database) + row * problem.width + c);
#pragma unroll
        for (int j = 0; j < kWidth; ++j) sums[i] += values.at[j] * wanted.at[j];
      }
    }
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      const float sum = warp_sum(sums[i]);
      if (lane_in_warp() == i && first_row + i < problem.rows)
        problem.scores[query * problem.rows + first_row + i] = sum;
    }
  }
}

}  // namespace

void score(const Queue& queue, const ScoreProblem& problem) {
  with_widest_access(problem.dtype, problem.width, {problem.queries, problem.database},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, warp_per_item(ceil_div(problem.rows, kWarpRows)), score_rows<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
