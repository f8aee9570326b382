#pragma once

#include "kernels/ctc/frames.h"
#include "kernels/device/values.cuh"
#include "kernels/device/warp.cuh"

namespace ws::cuda {

// A warp calls it on one frame, which it reads once: each lane rescales its sum when its maximum rises.
template <int kWidth, class T>
__device__ __forceinline__ Normalizer warp_normalizer(const T* scores, int classes) {
  float largest = -0x1.fffffep127f, sum = 0;  // Finite, so that -inf minus it is not NaN.
#pragma unroll 4
  for (int c = lane_in_warp() * kWidth; c < classes; c += kWarpSize * kWidth) {
    const auto values = load<kWidth>(scores + c);
    const float before = largest;
#pragma unroll
    for (const float value : values.at) largest = fmaxf(largest, value);
    if (largest != before) sum *= expf(before - largest);
#pragma unroll
    for (const float value : values.at) sum += expf(value - largest);
  }
  const float shift = -warp_least(-largest);
  return {shift, logf(warp_sum(sum * expf(largest - shift)))};
}

template <int kWidth, class T>
__device__ __forceinline__ Normalizer warp_normalizer(const CtcFrames& input, const T* scores) {
  return input.has_logits() ? warp_normalizer<kWidth>(scores, input.classes) : Normalizer{};
}

// Which frame a warp owns, in a launch with `parts` warps for each.
struct WarpFrame {
  int64_t row;
  int sample, frame, part;
};

__device__ __forceinline__ WarpFrame frame_of_warp(const CtcFrames& input, int parts = 1) {
  const int64_t warp = thread_in_grid() / kWarpSize;
  const auto row = static_cast<int>(warp / parts);
  return {row, row / input.frames, row % input.frames, static_cast<int>(warp % parts)};
}

}  // namespace ws::cuda
