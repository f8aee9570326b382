#include "kernels/cpu/parallel.h"
#include "kernels/top_k/rank_key.h"
#include "kernels/top_k/top_k.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/top_k/top_k_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Leaves the best k of scores [first, end) in `candidates`, as rank key and index, filled up with the worst key.
// `candidates` has room for 2k. Once k are known, whole vectors of worse scores are passed over.
void select_candidates(const float* scores, int64_t first, int64_t end, int64_t k, uint64_t* candidates) {
  int64_t held = 0;
  float threshold = NAN;
  const auto keep_best = [&] {
    std::nth_element(candidates, candidates + k - 1, candidates + held);
    threshold = scores[static_cast<uint32_t>(candidates[k - 1])];
    held = k;
  };
  for (int64_t start = first; start < end; start += kLanes) {
    if (start + kLanes <= end && hn::AllTrue(Tag(), hn::Le(load(scores + start), splat(threshold)))) continue;
    for (int64_t index = start; index < std::min(start + kLanes, end); ++index) {
      if (scores[index] <= threshold) continue;
      candidates[held++] = uint64_t{rank_key(scores[index])} << 32 | index;
      if (held == 2 * k) keep_best();
    }
  }
  if (held > k) keep_best();
  std::fill(candidates + held, candidates + k, UINT64_MAX);
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(select_candidates);

size_t top_k_scratch_bytes(const Device& device, int64_t rows, int64_t, int64_t k) {
  return sizeof(uint64_t) * 2 * k * (rows + device.workers);
}

void top_k(const Queue& queue, const TopKProblem& problem) {
  constexpr int64_t kLeastPart = 1 << 15;
  const int threads = queue.device.workers;
  const int64_t k = problem.k,
                parts = std::min(ceil_div(int64_t{threads}, problem.rows), ceil_div(problem.count, kLeastPart));
  auto* candidates = reinterpret_cast<uint64_t*>(queue.scratch.data());
  parallel_for(threads, problem.rows * parts, [&](int64_t task, int) {
    const int64_t part = task % parts;
    HWY_DYNAMIC_DISPATCH(select_candidates)
    (problem.scores + task / parts * problem.count, problem.count * part / parts, problem.count * (part + 1) / parts, k,
     candidates + task * 2 * k);
  });
  parallel_for(threads, problem.rows, [&](int64_t row, int) {
    uint64_t* best = candidates + row * parts * 2 * k;
    for (int64_t part = 1; part < parts; ++part) std::copy_n(best + part * 2 * k, k, best + part * k);
    std::sort(best, best + parts * k);
    for (int64_t rank = 0; rank < k; ++rank) {
      const int64_t index = problem.indices[row * k + rank] = static_cast<uint32_t>(best[rank]);
      problem.values[row * k + rank] = problem.scores[row * problem.count + index];
    }
  });
}

}  // namespace ws::cpu
#endif
