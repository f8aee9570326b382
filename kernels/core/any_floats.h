#pragma once

#include <cstring>

#include "kernels/core/arithmetic.h"
#include "kernels/core/dtype.h"

namespace ws {

// Floats whose storage type is known only at run time, for scattered reads that would gain nothing from a template.
// It widens them itself, because to_float is for the host only and cuda::widen for the device only.
struct AnyFloats {
  const void* data;
  DType dtype;

  WS_HOST_DEVICE float operator[](int64_t index) const {
    if (dtype == DType::f32) return static_cast<const float*>(data)[index];
    const uint32_t bits = static_cast<const uint16_t*>(data)[index];
    if (dtype == DType::bf16) return with_bits(bits << 16);
    const uint32_t moved = (bits & 0x8000u) << 16 | (bits & 0x7fffu) << 13;
    // The product corrects the exponent's bias, and normalises subnormals.
    return (bits & 0x7c00u) == 0x7c00u ? with_bits(moved | 0x7f800000u) : with_bits(moved) * 0x1p112f;
  }

  WS_HOST_DEVICE static float with_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
  }
};

}  // namespace ws
