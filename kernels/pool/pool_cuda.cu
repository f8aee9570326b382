#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/pool/geometry.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth channels of one output pixel.
template <class T, int kWidth>
__global__ void pool_pixels(const PoolProblem problem) {
  const int pieces = problem.out.channels / kWidth;
  if (thread_in_grid() >= pixel_count(problem.out) * pieces) return;
  const PoolWindow window = pool_window(problem, pixel_at(static_cast<int>(thread_in_grid() / pieces), problem.out));
  const T* input = static_cast<const T*>(problem.input) + thread_in_grid() % pieces * kWidth;
  const bool maximum = problem.params.mode == PoolMode::max;
  Values<kWidth> results;
#pragma unroll
  for (float& result : results.at) result = maximum && window.scale > 0 ? -INFINITY : 0.0f;
  for (int ky = window.ys.first; ky < window.ys.end; ++ky) {
    for (int kx = window.xs.first; kx < window.xs.end; ++kx) {
      const auto values = load<kWidth>(input + (window.origin + ky * window.line_step + kx * window.tap_step));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const float value = values.at[i];
        results.at[i] = !maximum ? results.at[i] + value : isnan(value) ? value : greater(results.at[i], value);
      }
    }
  }
#pragma unroll
  for (float& result : results.at) result *= maximum ? 1.0f : window.scale;
  store(results, static_cast<T*>(problem.output) + thread_in_grid() * kWidth);
}

}  // namespace

void pool(const Queue& queue, const PoolProblem& problem) {
  const int channels = problem.out.channels;
  with_widest_access(
      problem.dtype, channels, {problem.input, problem.output}, [&]<class T, int kWidth>(T, Width<kWidth>) {
        launch(queue, thread_per_item(pixel_count(problem.out) * (channels / kWidth)), pool_pixels<T, kWidth>, problem);
      });
}

}  // namespace ws::cuda
