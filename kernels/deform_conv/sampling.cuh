// Bilinear samples for the CUDA kernels that work outside the tile engine.
#pragma once

#include <numeric>

#include "kernels/deform_conv/geometry.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {

template <class T>
struct OffsetReader {
  bool f32;

  __device__ __forceinline__ float operator()(const void* values, int64_t index) const {
    return f32 ? static_cast<const float*>(values)[index] : widen(static_cast<const T*>(values)[index]);
  }
};

// Zeros for a corner outside the image.
template <class T, int kWidth>
__device__ __forceinline__ Values<kWidth> load_corner(const ConvProblem& conv, const BilinearSample& sample, int corner,
                                                      int image, int channel) {
  if (!sample.has(corner, conv.in)) return {};
  return load<kWidth>(static_cast<const T*>(conv.input) + channel +
                      element_offset(conv.in, image, sample.top + corner / 2, sample.left + corner % 2));
}

template <int kWidth>
__device__ __forceinline__ void add_products(Values<kWidth>& sums, const Values<kWidth>& a, const Values<kWidth>& b) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sums.at[i] += a.at[i] * b.at[i];
}

}  // namespace ws::cuda
