// The tile engine's loaders for deformable convolution. Blended samples go straight into the stage that the tensor
// cores read; there is no column buffer.
#include <numeric>

#include "kernels/deform_conv/geometry.h"
#include "kernels/deform_conv/sampled_product.cuh"
#include "kernels/device/measured_tiles.h"

namespace ws::cuda {
namespace {

struct SamplingProblem {
  DeformProblem deform;
  Divisor group_channels, offset_channels;
};

// Which channel and tap one depth stands for.
struct DepthPlace {
  int channel, tap, offset_group;

  __device__ DepthPlace(const SamplingProblem& problem, int group, int depth)
      : channel(group * problem.group_channels.value() + problem.group_channels.remainder(depth)),
        tap(problem.group_channels.quotient(depth)),
        offset_group(problem.offset_channels.quotient(channel)) {}
};

template <class T>
struct Sampler {
  int row;
  Pixel pixel;

  // Rows past the end repeat the last one; their sums are never stored.
  __device__ static Sampler of_row(const DeformProblem& problem, int row) {
    row = lesser(row, problem.conv.product.rows - 1);
    return {row, pixel_at(row, problem.conv.out)};
  }

  __device__ __forceinline__ BilinearSample sample(const DeformProblem& problem, const DeformTap& tap) const {
    return deformed_sample(problem, row, pixel, tap, [&](const void* values, int64_t index) {
      return problem.f32_offsets ? static_cast<const float*>(values)[index]
                                 : widen(static_cast<const T*>(values)[index]);
    });
  }

  __device__ __forceinline__ const T* address(const DeformProblem& problem, const BilinearSample& sample, int corner,
                                              int channel) const {
    return static_cast<const T*>(problem.conv.input) +
           element_offset(problem.conv.in, pixel.image, sample.top, sample.left) +
           element_offset(problem.conv.in, 0, corner / 2, corner % 2) + channel;
  }
};

// For channel counts that keep each chunk within one group and one offset group: a corner is one 16-byte load, in
// flight while the block multiplies. A sample is kept for as long as the steps stay on its tap.
template <class T, class Chunks>
class ChunkLoader {
 public:
  __device__ ChunkLoader(const SamplingProblem& problem, int group, int first_row) : problem_(problem), group_(group) {
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i)
      samplers_[i] = Sampler<T>::of_row(problem.deform, first_row + Chunks::row(i));
  }

  __device__ __forceinline__ void begin(int step, std::byte*) {
    const DeformProblem& deform = problem_.deform;
    const int depth = Chunks::template depth<T>(step);
    const bool padding = depth >= deform.conv.product.depth;
    const DepthPlace place(problem_, group_, depth);
    if (!padding && (place.tap != tap_ || place.offset_group != offset_group_)) {
      tap_ = place.tap;
      offset_group_ = place.offset_group;
      const DeformTap tap = deform_tap(deform.conv.window, tap_, offset_group_);
#pragma unroll
      for (int i = 0; i < Chunks::kCount; ++i) samples_[i] = samplers_[i].sample(deform, tap);
    }
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i) {
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        corners_[i][corner] = !padding && samples_[i].has(corner, deform.conv.in)
                                  ? load_chunk(samplers_[i].address(deform, samples_[i], corner, place.channel))
                                  : Chunk{};
      }
    }
  }

  __device__ __forceinline__ void end(std::byte* left) {
#pragma unroll
    for (int i = 0; i < Chunks::kCount; ++i) {
      store_chunk(Chunks::in(left, i), blend_in_f32<T>(corners_[i], samples_[i].weight));
    }
  }

 private:
  const SamplingProblem& problem_;
  int group_, tap_ = -1, offset_group_ = -1;
  Sampler<T> samplers_[Chunks::kCount];
  BilinearSample samples_[Chunks::kCount] = {};
  Chunk corners_[Chunks::kCount][4] = {};
};

// For any channel count and alignment: every element is sampled by itself.
template <class T, class Chunks>
class ElementLoader {
 public:
  __device__ ElementLoader(const SamplingProblem& problem, int group, int first_row)
      : problem_(problem), group_(group), first_row_(first_row) {}

  __device__ void begin(int step, std::byte* left) {
#pragma unroll 1
    for (int i = 0; i < Chunks::kCount; ++i) {
      const auto sampler = Sampler<T>::of_row(problem_.deform, first_row_ + Chunks::row(i));
#pragma unroll 1
      for (int element = 0; element < kChunkElements<T>; ++element) {
        const int depth = Chunks::template depth<T>(step) + element;
        reinterpret_cast<T*>(Chunks::in(left, i))[element] =
            narrow<T>(depth < problem_.deform.conv.product.depth ? blend(sampler, depth) : 0.0f);
      }
    }
  }

  __device__ void end(std::byte*) {}

 private:
  __device__ __forceinline__ float blend(const Sampler<T>& sampler, int depth) const {
    const DeformProblem& deform = problem_.deform;
    const DepthPlace place(problem_, group_, depth);
    const BilinearSample sample = sampler.sample(deform, deform_tap(deform.conv.window, place.tap, place.offset_group));
    float sum = 0;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      if (!sample.has(corner, deform.conv.in)) continue;
      sum += widen(*sampler.address(deform, sample, corner, place.channel)) * sample.weight[corner];
    }
    return sum;
  }

  const SamplingProblem& problem_;
  int group_, first_row_;
};

// The Hopper path. A warp's table of samples serves all the steps of one offset group.
template <class T, class Shape>
__global__ void __launch_bounds__(Shape::kMathThreads, 1)
    hopper_deform(const __grid_constant__ HopperLaunch launch, const __grid_constant__ SamplingProblem problem) {
  if constexpr (kCompilesForHopper<T>) {
    const DeformProblem& deform = problem.deform;
    const int taps = deform.conv.window.taps();
    SampledProduct<T, Shape> product(launch, deform.conv);
    for_each_share(launch, [&](const TileShare& share) {
      WarpgroupTile<T, Shape::kColumns> tile;
      const int first_channel = share.group * problem.group_channels.value();
      for (int first = share.first_step; first < share.end_step;) {
        const int offset_group = problem.offset_channels.quotient(first_channel + first / taps * kStepElements);
        const int slabs = ((offset_group + 1) * problem.offset_channels.value() - first_channel) / kStepElements;
        const WeightSteps steps = weight_steps(launch, share, first, lesser(slabs * taps, share.end_step));
        product.prefetch(steps);
        product.fill_table(share.first_row, [&](int row, const Pixel& pixel, int tap) {
          return Sampler<T>{row, pixel}.sample(deform, deform_tap(deform.conv.window, tap, offset_group));
        });
        product.template multiply<4>(tile, steps, first_channel);
        first = steps.end;
      }
      tile.write(launch, share, warp_in_block());
    });
  } else {
    __trap();
  }
}

template <class T>
void deform_on_hopper(const Queue& queue, const SamplingProblem& problem, const TileOverride& forced) {
  const ConvProblem& conv = problem.deform.conv;
  const HopperPlan plan = choose_hopper_plan(kSampledTiles, conv.product, queue.device, forced);
  with_hopper_shape<kSampledTiles>(plan.tile, [&]<class Shape>(Shape) {
    launch_on_hopper(queue, plan, conv.product, conv.sampled_weights, Shape::kMathThreads,
                     SampledProduct<T, Shape>::kSharedBytes, hopper_deform<T, Shape>, problem);
  });
}

}  // namespace

void deform_conv(const Queue& queue, const DeformProblem& deform, const TileOverride& forced) {
  const Product& product = deform.conv.product;
  const int group_channels = deform.conv.in.channels / product.groups;
  const int offset_channels = deform.conv.in.channels / deform.offset_groups;
  const SamplingProblem problem{deform, Divisor(group_channels), Divisor(offset_channels)};
  const bool whole_steps =
      deform.conv.sampled_weights && offset_channels % kStepElements == 0 && chunk_aligned({deform.conv.input});
  const PathChoice path = choose_path(queue.device, product, Feed::sampled, whole_steps, forced);
  if (path.hopper) {
    return with_16_bit_type(product.dtype, [&]<class T>(T) { deform_on_hopper<T>(queue, problem, path.tile); });
  }
  with_widest_access(
      product.dtype, std::gcd(group_channels, offset_channels), {deform.conv.input},
      [&]<class T, int kWidth>(T, Width<kWidth>) {
        if constexpr (kWidth > 1) {
          multiply_tiles<T, kDeformTiles, ChunkLoader>(queue, product, problem, 3, path.tile);
        } else {
          multiply_tiles<T, kElementTiles, ElementLoader>(queue, product, problem, 16, {0, forced.splits});
        }
      });
}

}  // namespace ws::cuda
