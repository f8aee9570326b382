// What is known of a reduction after some of its elements, shared by the CPU and CUDA kernels.
#pragma once

#include "kernels/formula/elements.h"
#include "kernels/reduce/reduce.h"

namespace ws {

WS_HOST_DEVICE bool finds_place(Reduction reduction) { return reduction >= Reduction::first_max; }

WS_HOST_DEVICE Operation operation_of(Reduction reduction) {
  if (reduction <= Reduction::product) return reduction == Reduction::product ? Operation::multiply : Operation::add;
  const bool is_max =
      reduction == Reduction::max || reduction == Reduction::first_max || reduction == Reduction::last_max;
  return is_max ? Operation::maximum : Operation::minimum;
}

template <class Number>
struct Partial {
  Number value;
  int place;  // Negative before the first element.

  WS_HOST_DEVICE static Partial empty(Reduction reduction) {
    const Operation op = operation_of(reduction);
    if (op == Operation::add || op == Operation::multiply) return {static_cast<Number>(op == Operation::multiply), -1};
    if constexpr (std::is_integral_v<Number>) {
      return {op == Operation::maximum ? INT64_MIN : INT64_MAX, -1};
    } else {
      return {op == Operation::maximum ? -INFINITY : INFINITY, -1};
    }
  }

  WS_HOST_DEVICE void join(Reduction reduction, const Partial& other) {
    const Operation op = operation_of(reduction);
    const Number joined = op == Operation::add        ? apply(Operation::add, value, other.value, value)
                          : op == Operation::multiply ? apply(Operation::multiply, value, other.value, value)
                                                      : apply_comparison(op, value, other.value, value);
    if (finds_place(reduction) && other.place >= 0) {
      const bool keeps = place >= 0 && (value == joined || is_nan(value));
      const bool takes = other.value == joined || is_nan(other.value);
      const bool last = reduction == Reduction::last_max || reduction == Reduction::last_min;
      if (takes && (!keeps || (other.place > place) == last)) place = other.place;
    }
    value = joined;
  }

  WS_HOST_DEVICE Number result(const ReduceProblem& problem) const {
    const auto count = static_cast<Number>(problem.split.size);
    return problem.reduction == Reduction::mean ? apply(Operation::divide, value, count, count) : value;
  }
};

// Of every `step`-th element of one output, from `first` on.
template <class Number>
WS_HOST_DEVICE Partial<Number> reduce_elements(const ReduceProblem& problem, int64_t output, int first, int step) {
  const AxisSplit& split = problem.split;
  const int64_t start = output / split.inner * split.size * split.inner + output % split.inner;
  auto partial = Partial<Number>::empty(problem.reduction);
  for (int i = first; i < split.size; i += step) {
    partial.join(problem.reduction,
                 {read_element<Number>(problem.input, problem.input_dtype, start + i * split.inner), i});
  }
  return partial;
}

}  // namespace ws
