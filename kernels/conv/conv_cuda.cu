// The tile engine's loaders for dense convolution: an implicit GEMM whose rows are output pixels.
#include "kernels/conv/conv.h"
#include "kernels/device/hopper_engine.cuh"
#include "kernels/device/measured_tiles.h"

namespace ws::cuda {
namespace {

struct DenseProblem {
  ConvProblem conv;
  Divisor group_channels, kernel_width, out_width, out_height;
};

// Where one depth lies within every window.
struct WindowPlace {
  int y, x;
  uint32_t pixel;       // Pixel numbers wrap around in the padding, and are right wherever they are used.
  const void* channel;  // Of the input's first pixel.
};

// The windows of a thread's rows.
template <class T, class Chunks>
class Windows {
 public:
  __device__ Windows(const DenseProblem& problem, int group, int first_row)
      : problem_(problem), first_channel_(group * problem.group_channels.value()) {
    const ConvProblem& conv = problem.conv;
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i) {
      // Rows past the end repeat the last one; their sums are never stored.
      const int row = lesser(first_row + Chunks::row(i), conv.product.rows - 1);
      const int line = problem.out_width.quotient(row);
      y_[i] = conv.window.y.origin(problem.out_height.remainder(line));
      x_[i] = conv.window.x.origin(problem.out_width.remainder(row));
      pixel_[i] =
          (static_cast<uint32_t>(problem.out_height.quotient(line)) * conv.in.height + y_[i]) * conv.in.width + x_[i];
    }
  }

  __device__ __forceinline__ WindowPlace place(int depth) const {
    constexpr int kNowhere = -(1 << 30);
    const ConvProblem& conv = problem_.conv;
    const int tap = problem_.group_channels.quotient(depth);
    const int y = problem_.kernel_width.quotient(tap) * conv.window.y.dilation;
    const int x = problem_.kernel_width.remainder(tap) * conv.window.x.dilation;
    return {depth < conv.product.depth ? y : kNowhere, x, static_cast<uint32_t>(y) * conv.in.width + x,
            static_cast<const T*>(conv.input) + (first_channel_ + problem_.group_channels.remainder(depth))};
  }

  __device__ __forceinline__ bool has(int i, const WindowPlace& place) const {
    return inside(y_[i] + place.y, problem_.conv.in.height) && inside(x_[i] + place.x, problem_.conv.in.width);
  }

  // In the first pixel where the window has no such element, so that the address is always good.
  __device__ __forceinline__ const T* address(int i, const WindowPlace& place) const {
    return static_cast<const T*>(place.channel) +
           uint64_t{has(i, place) ? pixel_[i] + place.pixel : 0} * static_cast<uint32_t>(problem_.conv.in.channels);
  }

 private:
  const DenseProblem& problem_;
  int first_channel_;
  int y_[Chunks::kCount], x_[Chunks::kCount];
  uint32_t pixel_[Chunks::kCount];
};

// For channel counts that keep each chunk within one pixel.
template <class T, class Chunks>
class ChunkLoader {
 public:
  __device__ ChunkLoader(const DenseProblem& problem, int group, int first_row) : windows_(problem, group, first_row) {}

  __device__ __forceinline__ void begin(int step, std::byte* left) {
    const WindowPlace place = windows_.place(Chunks::template depth<T>(step));
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i) {
      copy_async(Chunks::in(left, i), windows_.address(i, place), windows_.has(i, place));
    }
  }

  __device__ void end(std::byte*) {}

 private:
  Windows<T, Chunks> windows_;
};

// For any channel count and alignment. It packs taps tightly, so a 7x7 stem on 3 channels takes 3 steps and not 7.
template <class T, class Chunks>
class ElementLoader {
 public:
  __device__ ElementLoader(const DenseProblem& problem, int group, int first_row)
      : windows_(problem, group, first_row) {}

  __device__ __forceinline__ void begin(int step, std::byte*) {
#pragma unroll
    for (int element = 0; element < kChunkElements<T>; ++element) {
      const WindowPlace place = windows_.place(Chunks::template depth<T>(step) + element);
#pragma unroll
      for (int i = 0; i < Chunks::kCount; ++i) {
        elements_[i][element] = windows_.has(i, place) ? *windows_.address(i, place) : T{};
      }
    }
  }

  __device__ __forceinline__ void end(std::byte* left) {
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i) {
      Chunk chunk;
      memcpy(&chunk, elements_[i], sizeof(chunk));
      store_chunk(Chunks::in(left, i), chunk);
    }
  }

 private:
  Windows<T, Chunks> windows_;
  T elements_[Chunks::kCount][kChunkElements<T>] = {};
};

struct CopiedWindows {
  TensorMap map;
  DenseProblem dense;
};

// On the Hopper path: the copy engine fetches one tap of all of a tile's windows with one instruction.
template <class T>
class WindowCopier {
 public:
  __device__ WindowCopier(const CopiedWindows& problem, int group, int first_row)
      : problem_(problem),
        first_channel_(group * problem.dense.group_channels.value()),
        pixel_(pixel_at(first_row, problem.dense.conv.out)) {}

  __device__ __forceinline__ void copy(int step, std::byte* left, uint64_t* barrier) const {
    const DenseProblem& dense = problem_.dense;
    const Window& window = dense.conv.window;
    const int first_depth = step * kStepChunks * kChunkElements<T>;
    const int tap = dense.group_channels.quotient(first_depth);
    copy_windows(left, problem_.map, barrier,
                 {first_channel_ + dense.group_channels.remainder(first_depth), window.x.origin(pixel_.x),
                  window.y.origin(pixel_.y), pixel_.image, dense.kernel_width.remainder(tap) * window.x.dilation,
                  dense.kernel_width.quotient(tap) * window.y.dilation});
  }

 private:
  const CopiedWindows& problem_;
  int first_channel_;
  Pixel pixel_;
};

template <class T>
void conv_on_hopper(const Queue& queue, const DenseProblem& problem, Feed feed, const TileOverride& forced) {
  const ConvProblem& conv = problem.conv;
  const HopperPlan plan = choose_hopper_plan(hopper_tiles(feed), conv.product, queue.device, forced);
  if (feed == Feed::loaded) {
    return multiply_on_hopper<T, kLoadedTiles, LoaderFeed<ChunkLoader>>(queue, plan, conv.product, problem);
  }
  const TensorMap map = window_map(conv.input, conv.in, conv.window, kCopiedTiles.at(plan.tile).rows);
  multiply_on_hopper<T, kCopiedTiles, CopierFeed<WindowCopier>>(queue, plan, conv.product, CopiedWindows{map, problem});
}

}  // namespace

void conv(const Queue& queue, const ConvProblem& conv, const TileOverride& forced) {
  const int channels = conv.in.channels / conv.product.groups;
  const DenseProblem problem{conv, Divisor(channels), Divisor(conv.window.x.size), Divisor(conv.out.width),
                             Divisor(conv.out.height)};
  const bool whole_chunks = channels % kChunkElements<Half> == 0 && chunk_aligned({conv.input});
  const Feed feed = dense_feed(conv.window, conv.in.channels, conv.product.groups);
  const PathChoice path = choose_path(queue.device, conv.product, feed, whole_chunks, forced);
  if (path.hopper) {
    return with_16_bit_type(conv.product.dtype,
                            [&]<class T>(T) { conv_on_hopper<T>(queue, problem, feed, path.tile); });
  }
  with_widest_access(conv.product.dtype, channels, {conv.input}, [&]<class T, int kWidth>(T, Width<kWidth>) {
    if constexpr (kWidth == 1) {
      multiply_tiles<T, kElementTiles, ElementLoader>(queue, conv.product, problem, 4, {0, forced.splits});
    } else if constexpr (std::is_same_v<T, float>) {
      multiply_tiles<T, kDenseF32Tiles, ChunkLoader>(queue, conv.product, problem, 1, forced);
    } else {
      multiply_tiles<T, kDenseTiles, ChunkLoader>(queue, conv.product, problem, 1, path.tile);
    }
  });
}

}  // namespace ws::cuda
