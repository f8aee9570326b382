#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/core/dtype.h"

#ifdef __CUDACC__
#include "kernels/device/values.cuh"
#endif

namespace ws {

// Floats whose storage type is known only at run time, for scattered reads that would gain nothing from a template.
struct AnyFloats {
  const void* data;
  DType dtype;

  WS_HOST_DEVICE float operator[](int64_t index) const {
    if (dtype == DType::f32) return static_cast<const float*>(data)[index];
    const uint16_t bits = static_cast<const uint16_t*>(data)[index];
#ifdef __CUDA_ARCH__
    return dtype == DType::f16 ? cuda::widen(Half{bits}) : cuda::widen(BFloat16{bits});
#else
    return dtype == DType::f16 ? to_float(Half{bits}) : to_float(BFloat16{bits});
#endif
  }
};

}  // namespace ws
