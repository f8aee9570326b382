#include "kernels/cpu/parallel.h"
#include "kernels/score/score.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/score/score_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Four rows at a time share each load of the query, and hide the latency of each other's sums.
template <class T>
void score_rows_as(const ScoreProblem problem, int64_t first, int64_t end) {
  constexpr int kRows = 4;
  const int width = problem.width;
  for (int64_t row = first; row < end; row += kRows) {
    const T* rows[kRows];
    for (int i = 0; i < kRows; ++i)
      rows[i] = static_cast<const T*>(problem.database) + std::min(row + i, end - 1) * width;
    for (int64_t query = 0; query < problem.query_count; ++query) {
      Floats sums[kRows] = {zeros(), zeros(), zeros(), zeros()};
      for (int c = 0; c < width; c += kLanes) {
        const Floats values = load(problem.queries + query * width + c, width - c);
        __builtin_prefetch(rows[0] + kRows * (2 * width + c));
        __builtin_prefetch(rows[0] + kRows * (2 * width + c + kLanes / 2));
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) sums[i] = hn::MulAdd(load(rows[i] + c, width - c), values, sums[i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i)
        problem.scores[query * problem.rows + std::min(row + i, end - 1)] = sum_of(sums[i]);
    }
  }
}

void score_rows(const ScoreProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype, [&]<class T>(T) { score_rows_as<T>(problem, first, end); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(score_rows);

void score(const Queue& queue, const ScoreProblem& problem) {
  // Long ranges keep the prefetchers running.
  parallel_ranges(queue.device.workers, problem.rows, problem.width / 16, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(score_rows)(problem, first, end);
  });
}

}  // namespace ws::cpu
#endif
