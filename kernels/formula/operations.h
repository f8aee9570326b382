// The operations of a formula, on single numbers. The CPU has vector forms of the common ones.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernels/core/arithmetic.h"

namespace ws {

// clang-format off
enum class Operation : uint8_t {
  identity, relu, relu6, sigmoid, hard_swish, silu, gelu,  // The values of Activation.
  abs, sign, floor, ceil, round, truncate, sqrt, exp, log, softplus, tanh, erf, sin, cos, atan,
  add, subtract, multiply, divide, power, minimum, maximum,
  remainder, modulo,        // With the sign of the first operand, and of the second.
  equal, less, less_equal,  // 1 or 0.
  multiply_add, select,     // a * b + c, and a != 0 ? b : c.
};

inline constexpr std::string_view kOperationNames[] = {
  "identity", "relu", "relu6", "sigmoid", "hard_swish", "silu", "gelu",
  "abs", "sign", "floor", "ceil", "round", "truncate", "sqrt", "exp", "log", "softplus", "tanh", "erf", "sin", "cos", "atan",
  "add", "subtract", "multiply", "divide", "power", "minimum", "maximum",
  "remainder", "modulo",
  "equal", "less", "less_equal",
  "multiply_add", "select",
};
// clang-format on

WS_HOST_DEVICE int operand_count(Operation op) {
  return op < Operation::add ? 1 : op < Operation::multiply_add ? 2 : 3;
}
WS_HOST_DEVICE bool is_activation(Operation op) { return op <= Operation::gelu; }

inline bool takes_integers(Operation op) {
  return op <= Operation::relu || (op >= Operation::abs && op <= Operation::truncate) || op >= Operation::add;
}

template <class Number>
WS_HOST_DEVICE bool is_nan(Number value) {
  return value != value;  // NOLINT(misc-redundant-expression): std::isnan takes no integers in device code.
}

// Towards zero. NaN gives 0.
template <class Real>
WS_HOST_DEVICE int64_t saturated_integer(Real value) {
  constexpr Real kLimit = 0x1p63;
  return value >= kLimit ? INT64_MAX : value <= -kLimit ? INT64_MIN : is_nan(value) ? 0 : static_cast<int64_t>(value);
}

// Those that are the same for every kind of number. A NaN in a minimum or a maximum wins.
template <class Number>
WS_HOST_DEVICE Number apply_comparison(Operation op, Number a, Number b, Number c) {
  switch (op) {
    case Operation::sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Operation::minimum: return is_nan(b) ? b : lesser(a, b);
    case Operation::maximum: return is_nan(b) ? b : greater(a, b);
    case Operation::equal: return a == b;
    case Operation::less: return a < b;
    case Operation::less_equal: return a <= b;
    case Operation::select: return a != 0 ? b : c;
    default: return a;
  }
}

template <class Number>
WS_HOST_DEVICE Number with_sign_of(Number divisor, Number remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

// CUDA's sinf would keep a table in local memory for huge angles.
WS_HOST_DEVICE float sine(float angle_rad, double quarter_turns_ahead) {
  const double turns = angle_rad * 0.15915494309189535 + quarter_turns_ahead / 4, near = turns - rint(turns);
#ifdef __CUDA_ARCH__
  return sinpif(static_cast<float>(2 * near));
#else
  return static_cast<float>(sin(near * 6.283185307179586));
#endif
}

// Not the activations, which each back end has already.
WS_HOST_DEVICE float apply(Operation op, float a, float b, float c) {
  switch (op) {
    case Operation::abs: return fabsf(a);
    case Operation::floor: return floorf(a);
    case Operation::ceil: return ceilf(a);
    case Operation::round: return rintf(a);
    case Operation::truncate: return truncf(a);
    case Operation::sqrt: return sqrtf(a);
    case Operation::exp: return expf(a);
    case Operation::log: return logf(a);
    case Operation::softplus: return greater(a, 0.0f) + log1pf(expf(-fabsf(a)));
    case Operation::tanh: return tanhf(a);
    case Operation::erf: return erff(a);
    case Operation::sin: return sine(a, 0);
    case Operation::cos: return sine(a, 1);
    case Operation::atan: return atanf(a);
    case Operation::add: return a + b;
    case Operation::subtract: return a - b;
    case Operation::multiply: return a * b;
    case Operation::divide: return a / b;
    case Operation::power: return powf(a, b);
    case Operation::remainder: return fmodf(a, b);
    case Operation::modulo: return with_sign_of(b, fmodf(a, b));
    case Operation::multiply_add: return a * b + c;
    default: return apply_comparison(op, a, b, c);
  }
}

WS_HOST_DEVICE uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
}

// Results wrap around, division truncates, and dividing by 0 gives 0.
WS_HOST_DEVICE int64_t apply(Operation op, int64_t a, int64_t b, int64_t c) {
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  const bool divides = b != 0 && b != -1;
  switch (op) {
    case Operation::relu: return greater<int64_t>(a, 0);
    case Operation::abs: return static_cast<int64_t>(a < 0 ? 0 - x : x);
    case Operation::add: return static_cast<int64_t>(x + y);
    case Operation::subtract: return static_cast<int64_t>(x - y);
    case Operation::multiply: return static_cast<int64_t>(x * y);
    case Operation::divide: return divides ? a / b : static_cast<int64_t>(x * y);
    case Operation::power: return static_cast<int64_t>(integer_power(a, b));
    case Operation::remainder: return divides ? a % b : 0;
    case Operation::modulo: return divides ? with_sign_of(b, a % b) : 0;
    case Operation::multiply_add: return static_cast<int64_t>(x * y + static_cast<uint64_t>(c));
    default: return apply_comparison(op, a, b, c);
  }
}

}  // namespace ws
