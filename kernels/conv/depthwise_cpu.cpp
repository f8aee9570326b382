#include "kernels/conv/conv.h"
#include "kernels/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// kPixels neighbours in one output line, which share each loaded weight. They must have the same taps inside.
template <class T, int kPixels>
HWY_INLINE void depthwise_pixels(const ConvProblem& problem, const float* weights, const Pixel& pixel, int64_t row) {
  const Window window = problem.window;
  const MapSize in = problem.in;
  const Epilogue epilogue = problem.product.epilogue;
  const TapRange ys = taps_inside(window.y, pixel.y, in.height), xs = taps_inside(window.x, pixel.x, in.width);
  const int64_t pixel_step = int64_t{window.x.stride} * in.channels;
  const int64_t tap_step = int64_t{window.x.dilation} * in.channels;
  const int64_t line_step = int64_t{window.y.dilation} * in.width * in.channels;
  const int64_t origin = element_offset(in, pixel.image, window.y.origin(pixel.y), window.x.origin(pixel.x));
  for (int channel = 0; channel < in.channels; channel += kLanes) {
    const int count = in.channels - channel;
    Floats sums[kPixels];
#pragma GCC unroll 8
    for (Floats& sum : sums) sum = zeros();
    for (int ky = ys.first; ky < ys.end; ++ky) {
      for (int kx = xs.first; kx < xs.end; ++kx) {
        const Floats weight = load(weights + int64_t{ky * window.x.size + kx} * in.channels + channel, count);
        const T* source = static_cast<const T*>(problem.input) + (origin + ky * line_step + kx * tap_step + channel);
#pragma GCC unroll 8
        for (int i = 0; i < kPixels; ++i) sums[i] = hn::MulAdd(load(source + i * pixel_step, count), weight, sums[i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kPixels; ++i) finish<T>(epilogue, sums[i], row + i, channel, count);
  }
}

template <class T>
void depthwise_line(const ConvProblem& problem, const float* weights, int line) {
  constexpr int kRun = 4;
  const WindowAxis& axis = problem.window.x;
  const int64_t first_row = int64_t{line} * problem.out.width;
  for (Pixel pixel{line / problem.out.height, line % problem.out.height, 0}; pixel.x < problem.out.width;) {
    if (pixel.x + kRun <= problem.out.width && axis.origin(pixel.x) >= 0 &&
        axis.origin(pixel.x + kRun - 1) + axis.reach() <= problem.in.width) {
      depthwise_pixels<T, kRun>(problem, weights, pixel, first_row + pixel.x);
      pixel.x += kRun;
    } else {
      depthwise_pixels<T, 1>(problem, weights, pixel, first_row + pixel.x);
      ++pixel.x;
    }
  }
}

void depthwise_lines(const ConvProblem& problem, const float* weights, int64_t first, int64_t end) {
  with_float_type(problem.product.dtype, [&]<class T>(T) {
    for (int64_t line = first; line < end; ++line) depthwise_line<T>(problem, weights, static_cast<int>(line));
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(depthwise_lines);

void depthwise_conv(const Queue& queue, const ConvProblem& problem, const float* weights) {
  const MapSize& out = problem.out;
  parallel_ranges(queue.device.workers, int64_t{out.batch} * out.height, int64_t{out.width} * out.channels,
                  [&](int64_t first, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(depthwise_lines)(problem, weights, first, end);
                  });
}

}  // namespace ws::cpu
#endif
