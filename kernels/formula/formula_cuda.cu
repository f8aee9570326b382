// The slots are in shared memory, because registers cannot be chosen at run time.
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/formula/elements.h"
#include "kernels/formula/stored_type.cuh"

namespace ws::cuda {
namespace {

constexpr int kThreads = 128, kWide = 8;

template <int kWidth>
__device__ __forceinline__ Values<kWidth> all(float value) {
  Values<kWidth> values;
#pragma unroll
  for (float& lane : values.at) lane = value;
  return values;
}

template <int kWidth>
__device__ __forceinline__ Values<kWidth> read_operand(const OperandWalk& operand, int64_t first) {
  const int64_t offset = operand.place_of(first).offset;
  if (kWidth == 1 || operand.steps[0] == 0)
    return all<kWidth>(read_element<float>(operand.data, operand.dtype, offset));
  Values<kWidth> values;
  with_stored_type(operand.dtype, [&](auto type) {
    values = load<kWidth>(static_cast<const decltype(type)*>(operand.data) + offset);
  });
  return values;
}

// A thread owns kWidth adjacent elements.
template <int kWidth>
__global__ void __launch_bounds__(kThreads) evaluate_floats(const __grid_constant__ FormulaProblem problem) {
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= problem.count) return;
  const FormulaCode& code = problem.code;
  float* slots = reinterpret_cast<float*>(shared_memory()) + thread_in_block();
  const auto at = [&](int slot, int lane) -> float& { return slots[(slot * kWidth + lane) * kThreads]; };
  const auto read = [&](int slot, int lane) {
    const int number = slot - code.inputs - code.steps;
    return number < 0 ? at(slot, lane) : static_cast<float>(code.values[number]);
  };
  Values<kWidth> values{};
  for (int slot = 0; slot < code.inputs + code.steps; ++slot) {
    if (slot < code.inputs) {
      values = read_operand<kWidth>(problem.operands[slot], first);
    } else {
      const FormulaCode::Instruction& step = code.instructions[slot - code.inputs];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const float a = read(step.slots[0], i);
        values.at[i] = is_activation(step.op) ? a : apply(step.op, a, read(step.slots[1], i), read(step.slots[2], i));
      }
      if (is_activation(step.op)) values = activate(values, static_cast<Activation>(step.op));
    }
#pragma unroll
    for (int i = 0; i < kWidth; ++i) at(slot, i) = values.at[i];
  }
  if (problem.dtype == DType::i64 || problem.dtype == DType::u8) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      write_integer(saturated_integer(values.at[i]), problem.output, problem.dtype, first + i);
    return;
  }
  with_stored_type(problem.dtype, [&](auto type) {
    store_result(values, Activation::identity, problem.overflow, static_cast<decltype(type)*>(problem.output) + first);
  });
}

// A thread owns one element.
__global__ void __launch_bounds__(kThreads) evaluate_integers(const __grid_constant__ FormulaProblem problem) {
  if (thread_in_grid() >= problem.count) return;
  evaluate_integer(problem, thread_in_grid(), reinterpret_cast<int64_t*>(shared_memory()) + thread_in_block(),
                   kThreads);
}

bool allows_wide_loads(const OperandWalk& operand) {
  if (operand.sizes[0] % kWide != 0) return false;
  const auto is_whole = [](int64_t step) { return step % kWide == 0; };
  return operand.steps[0] == 0 || (operand.steps[0] == 1 && is_float(operand.dtype) && chunk_aligned({operand.data}) &&
                                   std::all_of(operand.steps + 1, operand.steps + operand.loops, is_whole));
}

}  // namespace

void evaluate(const Queue& queue, const FormulaProblem& problem) {
  const FormulaCode& code = problem.code;
  const auto shape = [&](int width, size_t thread_bytes) {
    return LaunchShape{ceil_div(problem.count / width, kThreads), kThreads, thread_bytes * kThreads};
  };
  const size_t slots = code.inputs + code.steps;
  if (code.integers)
    return launch(queue, shape(1, (slots + code.numbers) * sizeof(int64_t)), evaluate_integers, problem);
  if (problem.count % kWide == 0 && chunk_aligned({problem.output}) &&
      std::all_of(problem.operands, problem.operands + code.inputs, allows_wide_loads)) {
    return launch(queue, shape(kWide, slots * kWide * sizeof(float)), evaluate_floats<kWide>, problem);
  }
  launch(queue, shape(1, slots * sizeof(float)), evaluate_floats<1>, problem);
}

}  // namespace ws::cuda
