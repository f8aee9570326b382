// Scans and reductions over a whole warp. Every lane calls them.
#pragma once

#include "kernels/device/launch.cuh"

namespace ws::cuda {

inline constexpr uint32_t kAllLanes = 0xffffffffu;

__device__ __forceinline__ uint32_t lanes_below() { return (1u << lane_in_warp()) - 1; }

// The sum over this lane and those below it.
template <class T>
__device__ __forceinline__ T warp_running_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_in_warp() >= distance) value += below;
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_least(T value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = lesser(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

}  // namespace ws::cuda
