#pragma once

#include "kernels/core/dtype.h"
#include "kernels/device/launch.cuh"

namespace ws::cuda {

// with_float_type, for device code.
template <class Body>
__device__ __forceinline__ void with_stored_type(DType dtype, const Body& body) {
  dtype == DType::f32 ? body(float{}) : dtype == DType::f16 ? body(Half{}) : body(BFloat16{});
}

}  // namespace ws::cuda
