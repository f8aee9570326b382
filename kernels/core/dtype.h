// Element types, and their conversions on the host.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kernels/core/error.h"

namespace ws {

// The values are those of ws_dtype in the C API.
enum class DType { f32, f16, bf16, u8, i64 };

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

inline constexpr float kHalfMax = 65504.0f;

constexpr size_t size_of(DType dtype) {
  constexpr size_t kSizes[] = {4, 2, 2, 1, 8};
  return kSizes[static_cast<int>(dtype)];
}

constexpr std::string_view name_of(DType dtype) {
  constexpr std::string_view kNames[] = {"f32", "f16", "bf16", "u8", "i64"};
  return kNames[static_cast<int>(dtype)];
}

constexpr bool is_float(DType dtype) { return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16; }

// Calls `body` with a value of the C++ type that stores `dtype`.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::f32: return body(float{});
    case DType::f16: return body(Half{});
    case DType::bf16: return body(BFloat16{});
    default: fail(ErrorCode::invalid_argument, "type is {}, expected f32, f16 or bf16", name_of(dtype));
  }
}

inline float to_float(float value) { return value; }

inline float to_float(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline float to_float(Half value) {
  const uint32_t sign = (value.bits & 0x8000u) << 16, magnitude = (value.bits & 0x7fffu) << 13;
  if (magnitude >= 0x0f800000u) return std::bit_cast<float>(sign | 0x7f800000u | magnitude);
  if (magnitude >= 0x00800000u) return std::bit_cast<float>(sign | (magnitude + (112u << 23)));
  return static_cast<float>(value.bits & 0x3ff) * (sign ? -0x1p-24f : 0x1p-24f);
}

// Rounds to nearest, ties to even.
template <class T>
T from_float(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffu;
  if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<uint16_t>(magnitude > 0x7f800000u ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (std::is_same_v<T, Half>) {
    uint32_t half = 0;
    if (magnitude >= 0x47800000u) {
      half = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    } else if (magnitude >= 0x38800000u) {
      half = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    } else {  // Floats near 0.5 are spaced as subnormal halves are, so the addition does the rounding.
      half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) - 0x3f000000u;
    }
    return {static_cast<uint16_t>(half | (bits >> 16 & 0x8000u))};
  } else {
    return value;
  }
}

}  // namespace ws
