#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/resize/geometry.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth channels of one output pixel.
template <class T, int kWidth, int kTaps>
__global__ void __launch_bounds__(kBlockThreads) resize_pixels(const ResizeProblem problem) {
  const int pieces = problem.out.channels / kWidth;
  if (thread_in_grid() >= pixel_count(problem.out) * pieces) return;
  const Pixel pixel = pixel_at(static_cast<int>(thread_in_grid() / pieces), problem.out);
  const auto ys = resize_taps<kTaps>(problem.params, problem.y, pixel.y);
  const auto xs = resize_taps<kTaps>(problem.params, problem.x, pixel.x);
  const T* input = static_cast<const T*>(problem.input) + thread_in_grid() % pieces * kWidth;
  Values<kWidth> result{};
#pragma unroll
  for (int y = 0; y < kTaps; ++y) {
#pragma unroll
    for (int x = 0; x < kTaps; ++x) {
      add_scaled(result, load<kWidth>(input + element_offset(problem.in, pixel.image, ys.index[y], xs.index[x])),
                 ys.weight[y] * xs.weight[x]);
    }
  }
  T* target = static_cast<T*>(problem.output) + thread_in_grid() * kWidth;
  if constexpr (kTaps == 4) {
    store_result(result, Activation::identity, problem.overflow, target);
  } else {
    store(result, target);
  }
}

}  // namespace

void resize(const Queue& queue, const ResizeProblem& problem) {
  const int channels = problem.out.channels;
  with_widest_access(problem.dtype, channels, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       with_taps(problem.params.interpolation, [&](auto taps) {
                         launch(queue, thread_per_item(pixel_count(problem.out) * (channels / kWidth)),
                                resize_pixels<T, kWidth, decltype(taps)::value>, problem);
                       });
                     });
}

}  // namespace ws::cuda
