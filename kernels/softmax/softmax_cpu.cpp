#include "kernels/cpu/parallel.h"
#include "kernels/softmax/softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax/softmax_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/ctc/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// An f32 result has room for the exponentials, which are then taken only once.
template <class T>
HWY_INLINE void probabilities_in_f32(const T* scores, int width, float* target) {
  const Floats shift = splat(largest_of(scores, width));
  Floats sum = zeros();
  for (int i = 0; i < width; i += kLanes) {
    const Floats powers = probability_of(hn::Sub(load_scores(scores + i, width - i), shift));
    sum = hn::Add(sum, powers);
    if (width <= kLanes) return store(hn::Div(powers, hn::SumOfLanes(Tag(), powers)), target, width);
    store(powers, target + i, width - i);
  }
  const Floats scale = splat(1 / sum_of(sum));
  for (int i = 0; i < width; i += kLanes) store(hn::Mul(load(target + i, width - i), scale), target + i, width - i);
}

template <class In, class Out>
void softmax_rows(const SoftmaxProblem& problem, int64_t first, int64_t end) {
  const int width = problem.width;
  const bool probabilities = problem.form == SoftmaxForm::probabilities;
  for (int64_t row = first; row < end; ++row) {
    const In* scores = static_cast<const In*>(problem.input) + row * width;
    Out* target = static_cast<Out*>(problem.output) + row * width;
    if constexpr (std::is_same_v<Out, float>) {
      if (probabilities) {
        probabilities_in_f32(scores, width, target);
        continue;
      }
    }
    const Normalizer normalizer = normalizer_of(scores, width);
    for (int i = 0; i < width; i += kLanes) {
      const Floats logs = log_probabilities(normalizer, load_scores(scores + i, width - i));
      store_result(probabilities ? probability_of(logs) : logs, Activation::identity, problem.overflow, target + i,
                   width - i);
    }
  }
}

void softmax_range(const SoftmaxProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.input_dtype, [&]<class T>(T) {
    (problem.output_dtype == DType::f32 ? softmax_rows<T, float> : softmax_rows<T, T>)(problem, first, end);
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(softmax_range);

void softmax(const Queue& queue, const SoftmaxProblem& problem) {
  constexpr int64_t kRowCost = 64;  // Of the two sums across lanes, in elements.
  parallel_ranges(queue.device.workers, problem.rows, kRowCost + 2 * int64_t{problem.width},
                  [&](int64_t first, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(softmax_range)
                    (problem, first, end);
                  });
}

}  // namespace ws::cpu
#endif
