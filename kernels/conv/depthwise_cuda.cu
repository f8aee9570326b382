#include <numeric>

#include "kernels/conv/conv.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {
namespace {

constexpr int kRun = 4;

// A thread owns kWidth channels of kRun neighbours in one output line, which share each loaded weight.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    depthwise(const ConvProblem problem, const MapSize runs, const float* weights) {
  const MapSize& in = problem.in;
  const Window& window = problem.window;
  const int pieces = in.channels / kWidth;
  if (thread_in_grid() >= pixel_count(runs) * pieces) return;
  const int channel = static_cast<int>(thread_in_grid() % pieces) * kWidth;
  const Pixel run = pixel_at(static_cast<int>(thread_in_grid() / pieces), runs);
  const TapRange ys = taps_inside(window.y, run.y, in.height);
  Values<kWidth> sums[kRun] = {};
  for (int ky = ys.first; ky < ys.end; ++ky) {
    const T* line = static_cast<const T*>(problem.input) +
                    element_offset(in, run.image, window.y.origin(run.y) + ky * window.y.dilation, 0) + channel;
    for (int kx = 0; kx < window.x.size; ++kx) {
      const auto weight = load<kWidth>(weights + int64_t{ky * window.x.size + kx} * in.channels + channel);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const int x = window.x.origin(run.x * kRun + i) + kx * window.x.dilation;
        if (!inside(x, in.width)) continue;
        const auto values = load<kWidth>(line + int64_t{x} * in.channels);
#pragma unroll
        for (int c = 0; c < kWidth; ++c) sums[i].at[c] += values.at[c] * weight.at[c];
      }
    }
  }
  const int64_t line_row = (int64_t{run.image} * problem.out.height + run.y) * problem.out.width;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const int x = run.x * kRun + i;
    if (x < problem.out.width) finish<T>(problem.product.epilogue, sums[i], line_row + x, channel);
  }
}

}  // namespace

void depthwise_conv(const Queue& queue, const ConvProblem& problem, const float* weights) {
  const Epilogue& epilogue = problem.product.epilogue;
  const MapSize runs{problem.out.batch, problem.out.height, ceil_div(problem.out.width, kRun), problem.out.channels};
  with_widest_access(problem.product.dtype, std::gcd(runs.channels, epilogue.row_stride),
                     {problem.input, epilogue.output, epilogue.residual}, [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(pixel_count(runs) * (runs.channels / kWidth)),
                              depthwise<T, kWidth>, problem, runs, weights);
                     });
}

}  // namespace ws::cuda
