// A block is some pixels of one output line, and is summed in registers one vector of channels at a time.
#include "kernels/conv/conv.h"
#include "kernels/cpu/fetch.h"
#include "kernels/cpu/finish_rows.h"
#include "kernels/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kBlockPixels = 8, kBlockChannels = 256;

struct Block {
  const void* input;  // The first channel of the first window's first line inside the input; perhaps in its padding.
  const float *weights, *bias;
  int channels, lines;
  int left, pixels;  // The first window's x in the input, and how many outputs there are.
  float* target;
  int64_t target_step;
  float floor;
};

HWY_INLINE void start_sums(const Block& block, int channel, const FirstLanes& lanes, Floats (&sums)[kBlockPixels]) {
  const Floats bias = block.bias ? lanes.read(block.bias + channel) : zeros();
#pragma GCC unroll 8
  for (Floats& sum : sums) sum = bias;
}

HWY_INLINE void store_sums(const Block& block, int channel, const FirstLanes& lanes,
                           const Floats (&sums)[kBlockPixels]) {
  float* target = block.target + channel;
#pragma GCC unroll 8
  for (int i = 0; i < kBlockPixels; ++i, target += block.target_step) {
    if (i >= block.pixels) break;
    lanes.write(at_least(sums[i], block.floor), target);
  }
}

// For any window. Its pixels are neighbours.
template <class T>
void sum_taps(const ConvProblem& problem, const Block& given) {
  const Block block = given;
  const WindowAxis axis = problem.window.x;
  const int width = problem.in.width;
  const int64_t channels = problem.in.channels, line_step = problem.window.y.dilation * channels * width;
  for (int channel = 0; channel < block.channels; channel += kLanes) {
    const FirstLanes lanes(block.channels - channel);
    Floats sums[kBlockPixels];
    start_sums(block, channel, lanes, sums);
    const float* weights = block.weights + channel;
    for (int line = 0; line < block.lines; ++line) {
      const T* source = static_cast<const T*>(block.input) + line * line_step + channel;
      for (int tap = 0; tap < axis.size; ++tap, weights += channels) {
        const Floats weight = lanes.read(weights);
#pragma GCC unroll 8
        for (int i = 0; i < kBlockPixels; ++i) {
          const int x = i * axis.stride + tap * axis.dilation;
          if (inside(block.left + x, width)) sums[i] = hn::MulAdd(lanes.read(source + x * channels), weight, sums[i]);
        }
      }
    }
    store_sums(block, channel, lanes, sums);
  }
}

// For the usual windows: each input is loaded once for all the taps that meet it. Its pixels are a dilation apart.
template <int kSize, int kStride, bool kInside>
HWY_INLINE void slide(const ConvProblem& problem, const Block block, uint32_t present) {
  const int64_t channels = problem.in.channels, step = problem.window.x.dilation * channels;
  const int64_t line_step = problem.window.y.dilation * channels * problem.in.width;
  for (int channel = 0; channel < block.channels; channel += kLanes) {
    const FirstLanes lanes(block.channels - channel);
    Floats sums[kBlockPixels], taps[kSize];
    start_sums(block, channel, lanes, sums);
    const float* weights = block.weights + channel;
    for (int line = 0; line < block.lines; ++line) {
#pragma GCC unroll 7
      for (int tap = 0; tap < kSize; ++tap, weights += channels) taps[tap] = lanes.read(weights);
      const float* source = static_cast<const float*>(block.input) + line * line_step + channel;
#pragma GCC unroll 24
      for (int x = 0; x < (kBlockPixels - 1) * kStride + kSize; ++x, source += step) {
        asm("" : "+r"(source));  // Or the compiler keeps a pointer for each x, in more registers than there are.
        if (!kInside && !HWY_LIKELY(present >> x & 1)) continue;
        const Floats values = lanes.read(source);
#pragma GCC unroll 8
        for (int i = 0; i < kBlockPixels; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kSize) sums[i] = hn::MulAdd(values, taps[tap], sums[i]);
        }
      }
    }
    store_sums(block, channel, lanes, sums);
  }
}

template <int kSize, int kStride>
void sum_sliding(const ConvProblem& problem, const Block& block) {
  constexpr int kSpan = (kBlockPixels - 1) * kStride + kSize;
  const TapRange xs = taps_inside({kSpan, 1, problem.window.x.dilation}, block.left, problem.in.width);
  if (xs.first == 0 && xs.end == kSpan) return slide<kSize, kStride, true>(problem, block, 0);
  slide<kSize, kStride, false>(problem, block, xs.first < xs.end ? (1u << xs.end) - (1u << xs.first) : 0);
}

using SumBlockPixels = void (*)(const ConvProblem&, const Block&);

SumBlockPixels sliding_sum_for(DType dtype, const WindowAxis& axis) {
  if (dtype != DType::f32 || axis.stride > (axis.dilation == 1 ? 2 : 1)) return nullptr;
  if (axis.size == 3) return axis.stride == 1 ? sum_sliding<3, 1> : sum_sliding<3, 2>;
  if (axis.size == 5) return axis.stride == 1 ? sum_sliding<5, 1> : sum_sliding<5, 2>;
  if (axis.size == 7) return axis.stride == 1 ? sum_sliding<7, 1> : sum_sliding<7, 2>;
  return nullptr;
}

// A stretch is as many blocks as lie within each other. Stretches are counted through the batch.
void depthwise_stretches(const ConvProblem& problem, const float* weights, SumBlockPixels sliding, int spacing,
                         const MapSize& stretches, int first, int end) {
  const MapSize in = problem.in, out = problem.out;
  const Window window = problem.window;
  const DType dtype = problem.product.dtype;
  const SumBlockPixels sum = sliding ? sliding : with_float_type(dtype, []<class T>(T) { return &sum_taps<T>; });
  const Finisher finisher(dtype, problem.product.epilogue);
  const float* bias = finisher.bias;
  const bool plain = finisher.plain;
  const auto element_bytes = static_cast<int64_t>(size_of(dtype));
  const auto* input = static_cast<const std::byte*>(problem.input);
  const bool fetch =
      window.y.dilation * window.x.dilation == 1 && worth_fetching(pixel_count(in) * in.channels * element_bytes);
  HWY_ALIGN float sums[kBlockPixels * kBlockChannels + kLanes];
  Pixel stretch = pixel_at(first, stretches);
  for (int index = first; index < end; ++index, advance(stretch, stretches)) {
    const TapRange ys = taps_inside(window.y, stretch.y, in.height);
    const int top = window.y.origin(stretch.y) + ys.first * window.y.dilation,
              start = stretch.x * kBlockPixels * spacing;
    for (int x = start; x < std::min(start + spacing, out.width); ++x) {
      const int left = window.x.origin(x);
      const int pixels = x + (kBlockPixels - 1) * spacing < out.width ? kBlockPixels : ceil_div(out.width - x, spacing);
      const int64_t row = (int64_t{stretch.image} * out.height + stretch.y) * out.width + x;
      if (fetch) {  // The lines that the previous line of outputs did not need, and the results.
        const int64_t block_bytes = element_bytes * kBlockPixels * in.channels;
        for (int y = std::max(ys.first, ys.end - window.y.stride); y < ys.end; ++y) {
          fetch_ahead(
              input + element_offset(in, stretch.image, top + y - ys.first, left + window.x.size) * element_bytes,
              block_bytes * window.x.stride);
        }
        fetch_ahead(
            static_cast<std::byte*>(finisher.epilogue.output) + row * finisher.epilogue.row_stride * element_bytes,
            block_bytes);
      }
      for (int channel = 0; channel < in.channels; channel += kBlockChannels) {
        const int channels = std::min(kBlockChannels, in.channels - channel);
        sum(problem,
            {input + (element_offset(in, stretch.image, top, left) + channel) * element_bytes,
             weights + int64_t{ys.first} * window.x.size * in.channels + channel, bias ? bias + channel : nullptr,
             channels, ys.end - ys.first, left, pixels, plain ? finisher.place(row, channel) : sums,
             plain ? spacing * finisher.epilogue.row_stride : channels, plain ? finisher.floor : kNoFloor});
        if (!plain) finisher({sums, channels, row, pixels, channel, channels, spacing});
      }
    }
  }
}

void depthwise_all(const ConvProblem& problem, const float* weights, int threads) {
  const SumBlockPixels sliding = sliding_sum_for(problem.product.dtype, problem.window.x);
  const int spacing = sliding ? problem.window.x.dilation : 1;
  const MapSize& out = problem.out;
  const MapSize stretches{out.batch, out.height, ceil_div(out.width, kBlockPixels * spacing), out.channels};
  const int64_t cost =
      int64_t{kBlockPixels} * spacing * round_up(out.channels, kLanes) * ceil_div(problem.window.taps(), 9);
  parallel_ranges(threads, pixel_count(stretches), cost, [&](int64_t first, int64_t end) {
    depthwise_stretches(problem, weights, sliding, spacing, stretches, static_cast<int>(first), static_cast<int>(end));
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(depthwise_all);

void depthwise_conv(const Queue& queue, const ConvProblem& problem, const float* weights) {
  HWY_DYNAMIC_DISPATCH(depthwise_all)(problem, weights, queue.device.workers);
}

}  // namespace ws::cpu
#endif
