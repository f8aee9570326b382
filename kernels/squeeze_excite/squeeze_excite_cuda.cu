#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/squeeze_excite/squeeze_excite.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth channels of one part. The parts take the pixels in turn, so neighbours read adjacent memory.
template <class T, int kWidth>
__global__ void sum_parts(const SqueezeExciteProblem problem, int parts) {
  const int64_t first = thread_in_grid() * kWidth, step = int64_t{parts} * problem.channels;
  if (first >= problem.batch * step) return;
  const int64_t count = int64_t{problem.pixels} * problem.channels;
  const T* image = static_cast<const T*>(problem.input) + first / step * count;
  Values<kWidth> sums{};
#pragma unroll 4
  for (int64_t i = first % step; i < count; i += step) add_scaled(sums, load<kWidth>(image + i));
  store(sums, problem.part_sums + first);
}

// A warp owns one channel of one image.
__global__ void average_parts(const SqueezeExciteProblem problem, int parts) {
  const int64_t index = thread_in_grid() / kWarpSize, channels = problem.channels;
  if (index >= problem.batch * channels) return;
  const float* sums = problem.part_sums + index / channels * parts * channels + index % channels;
  float sum = 0;
  for (int part = lane_in_warp(); part < parts; part += kWarpSize) sum += sums[part * channels];
  sum = warp_sum(sum);
  if (lane_in_warp() == 0) problem.means[index] = sum / static_cast<float>(problem.pixels);
}

// A thread owns kWidth channels of one pixel.
template <class T, int kWidth>
__global__ void gate_pixels(const SqueezeExciteProblem problem) {
  const int64_t first = thread_in_grid() * kWidth, pixel = first / problem.channels;
  if (pixel >= int64_t{problem.batch} * problem.pixels) return;
  const int64_t image = static_cast<int>(pixel) / problem.pixels;
  const auto gates = load<kWidth>(problem.gates + first + (image - pixel) * problem.channels);
  auto values = load<kWidth>(static_cast<const T*>(problem.input) + first);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) values.at[i] *= gates.at[i] * problem.scale + problem.shift;
  store_result(values, Activation::identity, problem.overflow, static_cast<T*>(problem.output) + first);
}

}  // namespace

void channel_means(const Queue& queue, const SqueezeExciteProblem& problem) {
  constexpr int kThreadsPerMultiprocessor = 1024;
  const int64_t channels = int64_t{problem.batch} * problem.channels;
  with_widest_access(problem.dtype, problem.channels, {problem.input}, [&]<class T, int kWidth>(T, Width<kWidth>) {
    const int64_t pieces = channels / kWidth;
    const int64_t wanted = ceil_div(int64_t{queue.device.workers} * kThreadsPerMultiprocessor, pieces);
    const int parts = static_cast<int>(std::min<int64_t>(problem.max_parts, wanted));
    launch(queue, thread_per_item(pieces * parts), sum_parts<T, kWidth>, problem, parts);
    launch(queue, warp_per_item(channels), average_parts, problem, parts);
  });
}

void gate_channels(const Queue& queue, const SqueezeExciteProblem& problem) {
  const int64_t count = int64_t{problem.batch} * problem.pixels * problem.channels;
  with_widest_access(problem.dtype, problem.channels, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(count / kWidth), gate_pixels<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
