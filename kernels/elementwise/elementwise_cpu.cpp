#include "kernels/cpu/parallel.h"
#include "kernels/elementwise/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/elementwise_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

HWY_INLINE Floats combined(Floats a, Floats b, Combine combine) {
  return combine == Combine::add ? hn::Add(a, b) : combine == Combine::subtract ? hn::Sub(a, b) : hn::Mul(a, b);
}

template <class T>
void elementwise_range_as(const ElementwiseProblem problem, int64_t first, int64_t end) {
  for (int64_t channel = first % problem.period; first < end; channel = 0) {
    const int run = static_cast<int>(std::min(end - first, problem.period - channel));
    for (int i = 0; i < run; i += kLanes) {
      const int count = run - i;
      Floats values = load(static_cast<const T*>(problem.input) + first + i, count);
      if (problem.scale) {
        values = hn::MulAdd(values, load(problem.scale + channel + i, count), load(problem.shift + channel + i, count));
      }
      if (problem.other) {
        values =
            combined(values, load(static_cast<const T*>(problem.other) + first + i, count), problem.params.combine);
      }
      store_result(values, problem.params.activation, problem.overflow, static_cast<T*>(problem.output) + first + i,
                   count);
    }
    first += run;
  }
}

void elementwise_range(const ElementwiseProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype, [&]<class T>(T) { elementwise_range_as<T>(problem, first, end); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(elementwise_range);

void elementwise(const Queue& queue, const ElementwiseProblem& problem) {
  parallel_ranges(queue.device.workers, problem.count, 1, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(elementwise_range)(problem, first, end);
  });
}

}  // namespace ws::cpu
#endif
