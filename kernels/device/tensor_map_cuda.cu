#include <array>

#include "kernels/device/hopper_plan.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/tensor_map.cuh"

namespace ws::cuda {
namespace {

// Looked up at run time, so that the library starts without a driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDA_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "look into its driver");
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), "look into its driver");
#endif
  if (!function) fail(ErrorCode::unsupported, "the NVIDIA driver lacks {}", name);
  return reinterpret_cast<Function*>(function);
}

// The encoders want a current context, which a thread that has made no runtime call yet does not have.
template <class Function, class... Args>
TensorMap encoded(Function* encode, const Args&... args) {
  TensorMap map{};
  const auto attempt = [&] {
    return encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, args..., CU_TENSOR_MAP_INTERLEAVE_NONE,
                  CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult status = attempt();
  if (status == CUDA_ERROR_INVALID_CONTEXT) {
    int index = 0;
    check(cudaGetDevice(&index), "find the current GPU");
    check(cudaSetDevice(index), "select the GPU");
    status = attempt();
  }
  if (status != CUDA_SUCCESS) {
    fail(ErrorCode::device, "CUDA could not make a tensor map: driver error {}", static_cast<int>(status));
  }
  return map;
}

template <class T, class... Numbers>
std::array<T, sizeof...(Numbers)> list_of(Numbers... numbers) {
  return {static_cast<T>(numbers)...};
}

}  // namespace

TensorMap row_map(const void* data, int64_t rows, int box_rows) {
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  return encoded(encode, 2, const_cast<void*>(data), list_of<cuuint64_t>(kStepElements, rows).data(),
                 list_of<cuuint64_t>(kStepBytes).data(), list_of<cuuint32_t>(kStepElements, box_rows).data(),
                 list_of<cuuint32_t>(1, 1).data());
}

TensorMap window_map(const void* data, const MapSize& map, const Window& window, int windows) {
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const int64_t pixel_bytes = int64_t{2} * map.channels, line_bytes = pixel_bytes * map.width;
  // The two corners bound the windows' origins, relative to the map's own corners.
  return encoded(
      encode, 4, const_cast<void*>(data), list_of<cuuint64_t>(map.channels, map.width, map.height, map.batch).data(),
      list_of<cuuint64_t>(pixel_bytes, line_bytes, line_bytes * map.height).data(),
      list_of<int>(-window.x.pad_before, -window.y.pad_before).data(),
      list_of<int>(window.x.pad_after + 1 - window.x.reach(), window.y.pad_after + 1 - window.y.reach()).data(),
      kStepElements, windows, list_of<cuuint32_t>(1, window.x.stride, window.y.stride, 1).data());
}

}  // namespace ws::cuda
