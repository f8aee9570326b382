// Each step runs over a block of elements that stays in the L1 cache, so choosing the operation costs next to nothing.
#include <numeric>

#include "kernels/cpu/parallel.h"
#include "kernels/formula/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/formula/formula_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kBlock = 512;

// The values of a slot. With a step of 0 it is one vector that serves the whole block.
struct Slot {
  const float* values;
  int step;
};

template <class Function>
HWY_INLINE void map_block(const Slot a, const Slot b, const Slot c, float* target, int count,
                          const Function& function) {
  const auto map = [&](int i, int lanes) HWY_ATTR {
    store(function(load(a.values + i * a.step, lanes), load(b.values + i * b.step, lanes),
                   load(c.values + i * c.step, lanes)),
          target + i, lanes);
  };
  int i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= count; i += kLanes) map(i, kLanes);
  if (i < count) map(i, count - i);
}

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats square = hn::Mul(x, x), doubled = activate<Activation::sigmoid>(hn::Add(x, x));
  Floats series = splat(-17.0f / 315);  // Near 0, where the subtraction below would lose digits.
  for (const float term : {2.0f / 15, -1.0f / 3, 1.0f}) series = hn::MulAdd(series, square, splat(term));
  return hn::IfThenElse(hn::Lt(square, splat(0.0625f)), hn::Mul(series, x), hn::MulAdd(doubled, splat(2), splat(-1)));
}

#undef WS_VECTOR_FORM
#define WS_VECTOR_FORM(name, expression)                                                \
  case Operation::name:                                                                 \
    return map_block(first, second, third, target, count,                               \
                     [](Floats a, [[maybe_unused]] Floats b, [[maybe_unused]] Floats c) \
                         HWY_ATTR { return expression; })

void run_step(Operation op, const Slot first, const Slot second, const Slot third, float* target, int count) {
  switch (op) {
    WS_VECTOR_FORM(identity, a);
    WS_VECTOR_FORM(relu, activate<Activation::relu>(a));
    WS_VECTOR_FORM(relu6, activate<Activation::relu6>(a));
    WS_VECTOR_FORM(sigmoid, activate<Activation::sigmoid>(a));
    WS_VECTOR_FORM(hard_swish, activate<Activation::hard_swish>(a));
    WS_VECTOR_FORM(silu, activate<Activation::silu>(a));
    WS_VECTOR_FORM(gelu, activate<Activation::gelu>(a));
    WS_VECTOR_FORM(abs, hn::Abs(a));
    WS_VECTOR_FORM(floor, hn::Floor(a));
    WS_VECTOR_FORM(sqrt, hn::Sqrt(a));
    WS_VECTOR_FORM(exp, exponential(a));
    WS_VECTOR_FORM(tanh, hyperbolic_tangent(a));
    WS_VECTOR_FORM(erf, error_function(a));
    WS_VECTOR_FORM(softplus, hn::Add(at_least(a, 0), hn::Log1p(Tag(), exponential(hn::Neg(hn::Abs(a))))));
    WS_VECTOR_FORM(add, hn::Add(a, b));
    WS_VECTOR_FORM(subtract, hn::Sub(a, b));
    WS_VECTOR_FORM(multiply, hn::Mul(a, b));
    WS_VECTOR_FORM(divide, hn::Div(a, b));
    WS_VECTOR_FORM(minimum, hn::IfThenElse(hn::Or(hn::IsNaN(b), hn::Lt(b, a)), b, a));
    WS_VECTOR_FORM(maximum, hn::IfThenElse(hn::Or(hn::IsNaN(b), hn::Lt(a, b)), b, a));
    WS_VECTOR_FORM(equal, hn::IfThenElseZero(hn::Eq(a, b), splat(1)));
    WS_VECTOR_FORM(less, hn::IfThenElseZero(hn::Lt(a, b), splat(1)));
    WS_VECTOR_FORM(less_equal, hn::IfThenElseZero(hn::Le(a, b), splat(1)));
    WS_VECTOR_FORM(multiply_add, hn::MulAdd(a, b, c));
    WS_VECTOR_FORM(select, hn::IfThenElse(hn::Eq(a, zeros()), c, b));
    default:
      for (int i = 0; i < count; ++i) {
        target[i] = apply(op, first.values[i * first.step], second.values[i * second.step], 0.0f);
      }
  }
}

HWY_INLINE void read_run(const OperandWalk& operand, int64_t offset, int count, float* target) {
  const int64_t step = operand.steps[0];
  if (step == 0) {
    const Floats value = splat(read_element<float>(operand.data, operand.dtype, offset));
    for (int i = 0; i < count; i += kLanes) store(value, target + i, count - i);
  } else if (step == 1 && is_float(operand.dtype)) {
    with_float_type(operand.dtype,
                    [&]<class T>(T) HWY_ATTR { convert(static_cast<const T*>(operand.data) + offset, target, count); });
  } else {
    for (int i = 0; i < count; ++i) target[i] = read_element<float>(operand.data, operand.dtype, offset + i * step);
  }
}

Slot read_block(const OperandWalk& operand, int64_t first, int count, float* room) {
  OperandWalk::Place place = operand.place_of(first);
  if (place.run >= count && operand.steps[0] == 1 && operand.dtype == DType::f32) {
    return {static_cast<const float*>(operand.data) + place.offset, 1};
  }
  if (place.run >= count && operand.steps[0] == 0) {
    read_run(operand, place.offset, kLanes, room);
    return {room, 0};
  }
  for (int done = 0;; place = operand.place_of(first + done)) {
    const auto run = static_cast<int>(std::min<int64_t>(place.run, count - done));
    read_run(operand, place.offset, run, room + done);
    if ((done += run) == count) return {room, 1};
  }
}

// Blocks that start in the same stretch of this many elements read the same values, as those of a tensor with one value
// for each channel do.
int64_t repeating_stretch(const OperandWalk& operand, int block) {
  const bool repeats = operand.loops > 1 && operand.steps[1] == 0 && block % operand.sizes[0] == 0;
  return repeats ? operand.sizes[0] * operand.sizes[1] : 0;
}

void write_block(const FormulaProblem& problem, const float* values, int64_t first, int count) {
  if (!is_float(problem.dtype)) {
    for (int i = 0; i < count; ++i)
      write_integer(saturated_integer(values[i]), problem.output, problem.dtype, first + i);
    return;
  }
  with_float_type(problem.dtype, [&]<class T>(T) HWY_ATTR {
    for (int i = 0; i < count; i += kLanes) {
      store_result(load(values + i, count - i), Activation::identity, problem.overflow,
                   static_cast<T*>(problem.output) + first + i, count - i);
    }
  });
}

void evaluate_blocks(const FormulaProblem& problem, int block, int64_t first, int64_t end) {
  const FormulaCode& code = problem.code;
  HWY_ALIGN float room[kMaxFormulaInputs + kMaxFormulaSteps][kBlock], numbers[kMaxFormulaNumbers][kLanes];
  Slot slots[kMaxFormulaSlots];
  int64_t good_until[kMaxFormulaInputs] = {};
  for (int i = 0; i < code.numbers; ++i) {
    store(splat(static_cast<float>(code.values[i])), numbers[i]);
    slots[code.inputs + code.steps + i] = {numbers[i], 0};
  }
  for (; first < end; first += block) {
    const auto count = static_cast<int>(std::min<int64_t>(block, end - first));
    for (int i = 0; i < code.inputs; ++i) {
      if (first + count <= good_until[i]) continue;
      slots[i] = read_block(problem.operands[i], first, count, room[i]);
      if (const int64_t stretch = repeating_stretch(problem.operands[i], block))
        good_until[i] = round_up(first + 1, stretch);
    }
    for (int i = 0; i < code.steps; ++i) {
      const FormulaCode::Instruction& step = code.instructions[i];
      const bool writes_output = i + 1 == code.steps && problem.dtype == DType::f32;
      float* target = writes_output ? static_cast<float*>(problem.output) + first : room[code.inputs + i];
      run_step(step.op, slots[step.slots[0]], slots[step.slots[1]], slots[step.slots[2]], target, count);
      slots[code.inputs + i] = {target, 1};
    }
    if (problem.dtype != DType::f32) write_block(problem, room[code.inputs + code.steps - 1], first, count);
  }
}

void evaluate_floats(const FormulaProblem& problem, int threads) {
  // Whole rows where they are short, and whole vectors too if that is possible.
  const int64_t both = std::lcm(problem.row, int64_t{kLanes}), unit = both <= kBlock ? both : problem.row;
  const int block = unit <= kBlock ? static_cast<int>(kBlock / unit * unit) : kBlock;
  parallel_ranges(threads, ceil_div(problem.count, block), block, [&](int64_t first, int64_t end) {
    evaluate_blocks(problem, block, first * block, std::min(end * block, problem.count));
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(evaluate_floats);

void evaluate(const Queue& queue, const FormulaProblem& problem) {
  if (!problem.code.integers) return HWY_DYNAMIC_DISPATCH(evaluate_floats)(problem, queue.device.workers);
  parallel_ranges(queue.device.workers, problem.count, 8, [&](int64_t first, int64_t end) {
    int64_t slots[kMaxFormulaSlots];
    for (int64_t index = first; index < end; ++index) evaluate_integer(problem, index, slots, 1);
  });
}

}  // namespace ws::cpu
#endif
