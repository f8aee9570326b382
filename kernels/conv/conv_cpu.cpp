// The tile engine's loader for dense convolution.
#include <bit>

#include "kernels/conv/conv.h"
#include "kernels/cpu/tile_engine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/conv_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T, class Element>
HWY_INLINE void copy_runs(const T* source, int64_t source_step, Element* target, int64_t target_step, int count,
                          int runs) {
  const auto copy_lanes = [](const T* from, Element* to, int lanes) HWY_ATTR {
    if constexpr (std::is_same_v<Element, BFloat16>) {
      store_lanes(load_lanes(Tag16(), &from->bits, lanes), Tag16(), &to->bits, lanes);
    } else {
      store(load(from, lanes), to, lanes);
    }
  };
  const int rest = count % kLanes, whole = count - rest;
  for (; runs > 0; --runs, source += source_step, target += target_step) {
    for (int i = 0; i < whole; i += kLanes) copy_lanes(source + i, target + i, kLanes);
    if (rest > 0) copy_lanes(source + whole, target + whole, rest);
  }
}

// Copies runs of values that are adjacent in both the input and the tile. Without groups or dilation a run spans a
// whole row of the kernel, which is what keeps a 3-channel stem fast.
template <class T, class Element>
void gather_windows(const ConvProblem& problem, const TileRequest& request) {
  const MapSize in = problem.in;
  const Window window = problem.window;
  const int channels = in.channels / problem.product.groups;
  const int run_limit = problem.product.groups == 1 && window.x.dilation == 1 ? window.x.size * channels : channels;
  const int64_t line_elements = int64_t{in.width} * in.channels, step = int64_t{window.x.stride} * in.channels;
  const int64_t stride = int64_t{request.stride_words} * sizeof(float) / sizeof(Element);
  const Pixel first = pixel_at(request.first_row, problem.out);
  for (int done = 0; done < request.depth;) {
    const int depth = request.first_depth + done, tap = depth / channels;
    const int run = std::min(run_limit - depth % run_limit, request.depth - done);
    const int dy = tap / window.x.size * window.y.dilation, dx = tap % window.x.size * window.x.dilation;
    const int channel = request.group * channels + depth % channels;
    Element* target = static_cast<Element*>(request.tile) + done;
    Pixel pixel = first;
    for (int rows_left = request.rows; rows_left > 0;) {
      const int y = window.y.origin(pixel.y) + dy;
      const int64_t start = int64_t{window.x.origin(pixel.x) + dx} * in.channels + channel;
      const int64_t begin = std::max<int64_t>(start, 0);
      const int64_t count = inside(y, in.height) ? std::min(start + run, line_elements) - begin : 0;
      // Away from the border, the next pixels of the line differ only in their address.
      const int pixels = count < run ? 1
                                     : static_cast<int>(std::min<int64_t>({rows_left, problem.out.width - pixel.x,
                                                                           (line_elements - start - run) / step + 1}));
      if (count < run) std::fill_n(target, run, Element{});
      if (count > 0) {
        copy_runs(static_cast<const T*>(problem.input) + element_offset(in, pixel.image, y, 0) + begin, step,
                  target + (begin - start), stride, static_cast<int>(count), pixels);
      }
      target += pixels * stride;
      rows_left -= pixels;
      pixel.x += pixels - 1;
      advance(pixel, problem.out);
    }
    done += run;
  }
}

void gather_dense(const ConvProblem& problem, const TileRequest& request) {
  if (request.operand == Operand::bf16_pair) return gather_windows<BFloat16, BFloat16>(problem, request);
  with_float_type(problem.product.dtype, [&]<class T>(T) { gather_windows<T, float>(problem, request); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(gather_dense);

class DenseLoader final : public TileLoader {
 public:
  explicit DenseLoader(const ConvProblem& problem) : problem_(problem) {}

  RowBlock load(const TileRequest& request) const override {
    if (is_operand_already(request.operand)) {
      const auto element_bytes = static_cast<int64_t>(size_of(problem_.product.dtype));
      const int64_t first = int64_t{request.first_row} * problem_.in.channels +
                            int64_t{request.group} * problem_.product.depth + request.first_depth;
      return {static_cast<const std::byte*>(problem_.input) + first * element_bytes,
              problem_.in.channels * element_bytes / 4, false};
    }
    const uint32_t zero_groups = groups_in_padding(request);
    if (std::popcount(zero_groups) < ceil_div(request.rows, kRowGroup))
      HWY_DYNAMIC_DISPATCH(gather_dense)(problem_, request);
    return {request.tile, request.stride_words, true, zero_groups};
  }

 private:
  // With wide dilation, a tap of many neighbouring pixels lies in the padding.
  uint32_t groups_in_padding(const TileRequest& request) const {
    const Window& window = problem_.window;
    const int channels = problem_.in.channels / problem_.product.groups;
    const int first_tap = request.first_depth / channels,
              last_tap = (request.first_depth + request.depth - 1) / channels;
    if (window.y.dilation * window.x.dilation == 1) return 0;
    uint32_t zero_groups = (1u << ceil_div(request.rows, kRowGroup)) - 1;
    for (int tap = first_tap; tap <= last_tap && zero_groups != 0; ++tap) {
      const int dy = tap / window.x.size * window.y.dilation, dx = tap % window.x.size * window.x.dilation;
      Pixel pixel = pixel_at(request.first_row, problem_.out);
      for (int row = 0; row < request.rows; ++row, advance(pixel, problem_.out)) {
        if (inside(window.y.origin(pixel.y) + dy, problem_.in.height) &&
            inside(window.x.origin(pixel.x) + dx, problem_.in.width)) {
          zero_groups &= ~(1u << row / kRowGroup);
        }
      }
    }
    return zero_groups;
  }

  bool is_operand_already(Operand operand) const {
    const bool whole_pairs = problem_.product.depth % 2 == 0 && reinterpret_cast<uintptr_t>(problem_.input) % 4 == 0;
    return is_pointwise(problem_.window) &&
           (operand == Operand::bf16_pair ? whole_pairs : problem_.product.dtype == DType::f32);
  }

  const ConvProblem& problem_;
};

}  // namespace

void conv(const Queue& queue, const ConvProblem& problem) {
  // A tile that stays within one tap can be skipped where that tap lies in the padding.
  const int channels = problem.in.channels / problem.product.groups;
  const int tap_part = channels / ceil_div(channels, kTallTile.words);
  const bool by_taps = problem.window.y.dilation * problem.window.x.dilation > 1 && tap_part >= 128;
  multiply_tiles(queue, problem.product, DenseLoader(problem),
                 by_taps ? TileSize{kTallTile.rows, tap_part} : kTallTile);
}

}  // namespace ws::cpu
#endif
