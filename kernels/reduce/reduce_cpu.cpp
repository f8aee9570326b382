#include "kernels/cpu/parallel.h"
#include "kernels/reduce/partial.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/reduce_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <Operation kOp>
HWY_INLINE Floats joined(Floats a, Floats b) {
  if constexpr (kOp == Operation::add) return hn::Add(a, b);
  return hn::IfThenElse(hn::Or(hn::IsNaN(b), kOp == Operation::maximum ? hn::Lt(a, b) : hn::Lt(b, a)), b, a);
}

// Joins `count` vectors that lie `step` apart. Halving keeps the rounding of long sums small.
template <Operation kOp, class T>
Floats join_vectors(const T* values, int64_t count, int64_t step, int lanes, float start) {
  constexpr int64_t kRun = 256;
  if (count > kRun) {
    const int64_t half = count / 2;
    const Floats first = join_vectors<kOp>(values, half, step, lanes, start);
    return joined<kOp>(first, join_vectors<kOp>(values + half * step, count - half, step, lanes, start));
  }
  Floats even = splat(start), odd = even;
  for (; count >= 2; count -= 2, values += 2 * step) {
    even = joined<kOp>(even, load(values, lanes));
    odd = joined<kOp>(odd, load(values + step, lanes));
  }
  return joined<kOp>(count > 0 ? joined<kOp>(even, load(values, lanes)) : even, odd);
}

template <Operation kOp>
HWY_INLINE float join_lanes(Floats values) {
  if constexpr (kOp == Operation::add) return sum_of(values);
  if (!hn::AllFalse(Tag(), hn::IsNaN(values))) return NAN;
  return hn::GetLane(kOp == Operation::maximum ? hn::MaxOfLanes(Tag(), values) : hn::MinOfLanes(Tag(), values));
}

HWY_INLINE void write_floats(const ReduceProblem& problem, Floats values, int64_t output, int count) {
  if (problem.reduction == Reduction::mean) values = hn::Div(values, splat(static_cast<float>(problem.split.size)));
  with_float_type(problem.output_dtype, [&]<class T>(T) HWY_ATTR {
    store_result(values, Activation::identity, problem.overflow, static_cast<T*>(problem.output) + output, count);
  });
}

template <Operation kOp, class T>
void reduce_row(const ReduceProblem& problem, int64_t row) {
  const auto size = static_cast<int>(problem.split.size), rest = size % kLanes;
  const T* values = static_cast<const T*>(problem.input) + row * size;
  const float start = Partial<float>::empty(problem.reduction).value;
  const Floats tail = hn::IfThenElse(hn::FirstN(Tag(), rest), load(values + size - rest, rest), splat(start));
  const float result =
      join_lanes<kOp>(joined<kOp>(join_vectors<kOp>(values, size / kLanes, kLanes, kLanes, start), tail));
  if (!finds_place(problem.reduction)) return write_floats(problem, splat(result), row, 1);
  for (int i = 0;; i += kLanes) {  // Lanes beyond the row come after the place, which is sure to be found.
    const Floats some = load(values + i, size - i);
    if (const auto lane = hn::FindFirstTrue(Tag(), hn::Or(hn::Eq(some, splat(result)), hn::IsNaN(some))); lane >= 0) {
      static_cast<int64_t*>(problem.output)[row] = i + lane;
      return;
    }
  }
}

template <Operation kOp, class T>
void reduce_vectors(const ReduceProblem& problem, int threads) {
  const AxisSplit& split = problem.split;
  const int64_t across = ceil_div(split.inner, kLanes);
  const float start = Partial<float>::empty(problem.reduction).value;
  parallel_ranges(threads, split.outer * across, split.size * std::min<int64_t>(split.inner, kLanes),
                  [&](int64_t first, int64_t end) HWY_ATTR {
                    for (int64_t item = first; item < end; ++item) {
                      if (split.inner == 1) {
                        reduce_row<kOp, T>(problem, item);
                        continue;
                      }
                      const int64_t outer = item / across, column = item % across * kLanes;
                      const auto lanes = static_cast<int>(std::min<int64_t>(split.inner - column, kLanes));
                      const T* values =
                          static_cast<const T*>(problem.input) + outer * split.size * split.inner + column;
                      write_floats(problem, join_vectors<kOp>(values, split.size, split.inner, lanes, start),
                                   outer * split.inner + column, lanes);
                    }
                  });
}

template <class Number>
void reduce_one_by_one(const ReduceProblem& problem, int threads) {
  parallel_ranges(threads, problem.split.outer * problem.split.inner, 8 * problem.split.size,
                  [&](int64_t first, int64_t end) HWY_ATTR {
                    for (int64_t output = first; output < end; ++output) {
                      const auto partial = reduce_elements<Number>(problem, output, 0, 1);
                      if (finds_place(problem.reduction)) {
                        static_cast<int64_t*>(problem.output)[output] = partial.place;
                      } else if constexpr (std::is_integral_v<Number>) {
                        static_cast<int64_t*>(problem.output)[output] = partial.result(problem);
                      } else {
                        write_floats(problem, splat(partial.value), output, 1);
                      }
                    }
                  });
}

void reduce_all(const ReduceProblem& problem, int threads) {
  const Reduction reduction = problem.reduction;
  if (!is_float(problem.input_dtype)) return reduce_one_by_one<int64_t>(problem, threads);
  const bool first_in_row =
      problem.split.inner == 1 && (reduction == Reduction::first_max || reduction == Reduction::first_min);
  if (reduction == Reduction::product || (finds_place(reduction) && !first_in_row)) {
    return reduce_one_by_one<float>(problem, threads);
  }
  with_float_type(problem.input_dtype, [&]<class T>(T) {
    const Operation op = operation_of(reduction);
    (op == Operation::add       ? reduce_vectors<Operation::add, T>
     : op == Operation::maximum ? reduce_vectors<Operation::maximum, T>
                                : reduce_vectors<Operation::minimum, T>)(problem, threads);
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(reduce_all);

void reduce(const Queue& queue, const ReduceProblem& problem) {
  HWY_DYNAMIC_DISPATCH(reduce_all)(problem, queue.device.workers);
}

}  // namespace ws::cpu
#endif
