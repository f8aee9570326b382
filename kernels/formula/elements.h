// A formula at one element, for integers on the CPU and for tensors of integers anywhere.
#pragma once

#include "kernels/core/any_floats.h"
#include "kernels/formula/formula.h"

namespace ws {

template <class Number>
WS_HOST_DEVICE Number read_element(const void* data, DType dtype, int64_t offset) {
  if (dtype == DType::i64) return static_cast<Number>(static_cast<const int64_t*>(data)[offset]);
  if (dtype == DType::u8) return static_cast<const uint8_t*>(data)[offset];
  const float value = AnyFloats{data, dtype}[offset];
  if constexpr (std::is_integral_v<Number>) {
    return saturated_integer(value);
  } else {
    return value;
  }
}

WS_HOST_DEVICE void write_integer(int64_t value, void* data, DType dtype, int64_t offset) {
  if (dtype == DType::u8) {
    static_cast<uint8_t*>(data)[offset] = static_cast<uint8_t>(value);
  } else {
    static_cast<int64_t*>(data)[offset] = value;
  }
}

// The slots lie `spacing` apart.
WS_HOST_DEVICE void evaluate_integer(const FormulaProblem& problem, int64_t index, int64_t* slots, int spacing) {
  const FormulaCode& code = problem.code;
  for (int i = 0; i < code.inputs; ++i) {
    const OperandWalk& operand = problem.operands[i];
    slots[i * spacing] = read_element<int64_t>(operand.data, operand.dtype, operand.place_of(index).offset);
  }
  for (int i = 0; i < code.numbers; ++i) {
    slots[(code.inputs + code.steps + i) * spacing] = saturated_integer(code.values[i]);
  }
  int64_t result = 0;
  for (int i = 0; i < code.steps; ++i) {
    const uint8_t* from = code.instructions[i].slots;
    result =
        apply(code.instructions[i].op, slots[from[0] * spacing], slots[from[1] * spacing], slots[from[2] * spacing]);
    slots[(code.inputs + i) * spacing] = result;
  }
  write_integer(result, problem.output, problem.dtype, index);
}

}  // namespace ws
