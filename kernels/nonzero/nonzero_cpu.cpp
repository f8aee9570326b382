#include <numeric>

#include "kernels/copy/copy.h"
#include "kernels/cpu/parallel.h"
#include "kernels/nonzero/nonzero.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nonzero/nonzero_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Returns `row` plus the part's count. If it `writes`, its places go to the rows from `row` on.
template <class T>
int64_t scan_part_as(const NonzeroProblem& problem, int64_t part, int64_t row, bool writes) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const T *input = static_cast<const T*>(problem.input), magnitude = static_cast<T>(problem.magnitude_bits);
  for (int64_t first = part * problem.part_elements, end = problem.end_of(part); first < end; first += lanes) {
    if (first + lanes <= end) {
      const auto is_zero = hn::Eq(hn::And(hn::LoadU(tag, input + first), hn::Set(tag, magnitude)), hn::Zero(tag));
      const int64_t found = lanes - static_cast<int64_t>(hn::CountTrue(tag, is_zero));
      if (!writes) row += found;
      if (!writes || found == 0) continue;
    }
    for (int64_t element = first; element < std::min(first + lanes, end); ++element) {
      if ((input[element] & magnitude) == 0) continue;
      if (writes) problem.write_place(row, element);
      ++row;
    }
  }
  return row;
}

int64_t scan_part(const NonzeroProblem& problem, int64_t part, int64_t row, bool writes) {
  with_bits_type(problem.element_bytes, [&]<class T>(T) { row = scan_part_as<T>(problem, part, row, writes); });
  return row;
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(scan_part);

void nonzero(const Queue& queue, const NonzeroProblem& problem) {
  int64_t* rows = problem.part_counts;
  rows[0] = 0;
  // Nothing comes after the last part, so it need not be counted first.
  parallel_for(queue.device.workers, problem.parts - 1,
               [&](int64_t part, int) { rows[part + 1] = HWY_DYNAMIC_DISPATCH(scan_part)(problem, part, 0, false); });
  std::partial_sum(rows, rows + problem.parts, rows);
  parallel_for(queue.device.workers, problem.parts, [&](int64_t part, int) {
    const int64_t end = HWY_DYNAMIC_DISPATCH(scan_part)(problem, part, rows[part], true);
    if (part == problem.parts - 1) *problem.count = end;
  });
}

}  // namespace ws::cpu
#endif
