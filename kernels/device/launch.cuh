#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"
#include "kernels/device/registers.h"

namespace ws::cuda {

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the host's next check would find our error.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device, "CUDA could not {}: {}",
       action, cudaGetErrorString(status));
}

struct LaunchShape {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

template <class... Params, class... Args>
void launch(const Queue& queue, const LaunchShape& shape, void (*kernel)(Params...), const Args&... args) {
  constexpr size_t kSharedWithoutAsking = 48 << 10;
  require(shape.blocks <= INT32_MAX, "the tensors need {} thread blocks, expected fewer than 2^31", shape.blocks);
  if (shape.shared_bytes > kSharedWithoutAsking) {
    check(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shape.shared_bytes)),
        "reserve shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(queue.stream);
  check(cudaLaunchKernelEx(&config, kernel, args...), "launch a kernel");
}

inline constexpr int kBlockThreads = 256;

inline LaunchShape thread_per_item(int64_t items) { return {ceil_div(items, kBlockThreads), kBlockThreads}; }
inline LaunchShape warp_per_item(int64_t items) { return thread_per_item(items * kWarpSize); }

__device__ __forceinline__ int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int lane_in_warp() { return thread_in_block() % kWarpSize; }
__device__ __forceinline__ int block_in_grid() { return static_cast<int>(blockIdx.x); }
__device__ __forceinline__ int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

}  // namespace ws::cuda
