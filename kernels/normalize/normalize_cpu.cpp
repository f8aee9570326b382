#include <cfloat>
#include <cmath>

#include "kernels/cpu/parallel.h"
#include "kernels/normalize/normalize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalize/normalize_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T>
void normalize_row(const T* source, int width, T* target) {
  Floats largest = splat(FLT_MIN), squares = zeros();
  for (int i = 0; i < width; i += kLanes) largest = hn::Max(largest, hn::Abs(load(source + i, width - i)));
  const Floats shrink = hn::Div(splat(1.0f), hn::MaxOfLanes(Tag(), largest));
  for (int i = 0; i < width; i += kLanes) {
    const Floats values = hn::Mul(load(source + i, width - i), shrink);
    squares = hn::MulAdd(values, values, squares);
  }
  const float total = sum_of(squares);
  const Floats scale = splat(total == 0 ? 0.0f : 1.0f / std::sqrt(total));
  for (int i = 0; i < width; i += kLanes)
    store(hn::Mul(hn::Mul(load(source + i, width - i), shrink), scale), target + i, width - i);
}

void normalize_rows(const NormalizeProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    for (int64_t start = first * problem.width; start < end * problem.width; start += problem.width) {
      normalize_row(static_cast<const T*>(problem.input) + start, problem.width,
                    static_cast<T*>(problem.output) + start);
    }
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(normalize_rows);

void l2_normalize(const Queue& queue, const NormalizeProblem& problem) {
  parallel_ranges(queue.device.workers, problem.rows, problem.width, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(normalize_rows)(problem, first, end);
  });
}

}  // namespace ws::cpu
#endif
