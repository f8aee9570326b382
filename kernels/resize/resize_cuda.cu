#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/resize/geometry.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth channels of one output pixel.
template <class T, int kWidth>
__global__ void resize_pixels(const ResizeProblem problem) {
  const int pieces = problem.out.channels / kWidth;
  if (thread_in_grid() >= pixel_count(problem.out) * pieces) return;
  const ResizeCorners corners =
      resize_corners(problem, pixel_at(static_cast<int>(thread_in_grid() / pieces), problem.out));
  const T* input = static_cast<const T*>(problem.input) + thread_in_grid() % pieces * kWidth;
  Values<kWidth> result{};
  if (problem.mode == ResizeMode::nearest) {
    result = load<kWidth>(input + corners.offset[0]);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) add_scaled(result, load<kWidth>(input + corners.offset[i]), corners.weight[i]);
  }
  store(result, static_cast<T*>(problem.output) + thread_in_grid() * kWidth);
}

}  // namespace

void resize(const Queue& queue, const ResizeProblem& problem) {
  const int channels = problem.out.channels;
  with_widest_access(problem.dtype, channels, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(pixel_count(problem.out) * (channels / kWidth)),
                              resize_pixels<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
