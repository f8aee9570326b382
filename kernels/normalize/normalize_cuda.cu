#include <cfloat>

#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/normalize/normalize.h"

namespace ws::cuda {
namespace {

// A warp owns one row.
template <class T, int kWidth>
__global__ void normalize_rows(const NormalizeProblem problem) {
  constexpr int kStep = kWarpSize * kWidth;
  const int64_t row = thread_in_grid() / kWarpSize;
  if (row >= problem.rows) return;
  const T* source = static_cast<const T*>(problem.input) + row * problem.width;
  const int first = lane_in_warp() * kWidth;
  float largest = FLT_MIN, squares = 0;
  for (int i = first; i < problem.width; i += kStep) {
#pragma unroll
    for (const float value : load<kWidth>(source + i).at) largest = fmaxf(largest, fabsf(value));
  }
  const float shrink = 1.0f / warp_reduce(largest, [](float a, float b) { return fmaxf(a, b); });
  for (int i = first; i < problem.width; i += kStep) {
#pragma unroll
    for (const float value : load<kWidth>(source + i).at) squares += (value * shrink) * (value * shrink);
  }
  const float total = warp_sum(squares), scale = total == 0 ? 0.0f : 1.0f / sqrtf(total);
  for (int i = first; i < problem.width; i += kStep) {
    auto values = load<kWidth>(source + i);
#pragma unroll
    for (float& value : values.at) value = value * shrink * scale;
    store(values, static_cast<T*>(problem.output) + row * problem.width + i);
  }
}

}  // namespace

void l2_normalize(const Queue& queue, const NormalizeProblem& problem) {
  with_widest_access(problem.dtype, problem.width, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, warp_per_item(problem.rows), normalize_rows<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
