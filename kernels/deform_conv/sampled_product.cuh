// The main loop of deformable convolution on the Hopper path. Each warp owns 16 output pixels, and blends their samples
// straight into the registers that wgmma reads; only weights pass through the ring of stages. While one warpgroup
// blends, the tensor cores work for another.
#pragma once

#include "kernels/deform_conv/geometry.h"
#include "kernels/device/hopper_engine.cuh"

namespace ws::cuda {

template <class T>
__device__ __forceinline__ Chunk blend_in_f32(const Chunk (&corners)[4], const float (&weights)[4]) {
  float blended[kChunkElements<T>] = {};
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
#pragma unroll
    for (int element = 0; element < kChunkElements<T>; ++element) {
      blended[element] += element_of<T>(corners[corner], element) * weights[corner];
    }
  }
  return chunk_of<T>(blended);
}

// One warp's samples, in shared memory. A lane works on the rows r and r + 8.
struct SampleTable {
  struct Place {
    int pixel;         // The top left corner, counted through the batch.
    uint32_t corners;  // A bit for each one that is inside the image.
  };

  Chunk weights[kMaxSampledTaps][kWarpRows];  // For f16, each as a pair of halves; otherwise f32.
  Place places[kMaxSampledTaps][kWarpRows / 2][2];
};

template <class T, class Shape>
class SampledProduct {
 public:
  using Ring = typename Shape::Ring;
  static constexpr int kSharedBytes = Ring::kBytes + Shape::kMathWarps * sizeof(SampleTable);

  // By the whole block.
  __device__ SampledProduct(const HopperLaunch& launch, const ConvProblem& conv)
      : conv_(conv), zeros_(launch.zeros), warp_(warp_in_block()) {
    Ring::set_up(1, Shape::kMathWarps);
  }

  // Comes before multiply(), and before fill_table() so that their latencies overlap.
  __device__ __forceinline__ void prefetch(const WeightSteps& steps) {
#pragma unroll 1
    for (int step = steps.first; step < steps.first + kAhead; ++step) fetch(steps, step);
  }

  // sample_of(row, output pixel, tap) gives a BilinearSample. Rows past the end repeat the last one.
  template <class SampleOf>
  __device__ __forceinline__ void fill_table(int first_row, const SampleOf& sample_of) {
    const int warp_row = lane_in_warp() % kWarpRows;
    const int row = lesser(first_row + warp_ * kWarpRows + warp_row, conv_.product.rows - 1);
    const Pixel pixel = pixel_at(row, conv_.out);
    __syncwarp();
#pragma unroll
    for (int pair = 0; pair < ceil_div(kMaxSampledTaps, 2); ++pair) {
      const int tap = 2 * pair + lane_in_warp() / kWarpRows;
      if (tap >= conv_.window.taps()) continue;
      const BilinearSample sample = sample_of(row, pixel, tap);
      Chunk weights;
      uint32_t corners = 0;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const float weight = sample.weight[corner];
        weights.word[corner] = kBlendsHalves ? narrow_pair<Half>(weight, weight) : __float_as_uint(weight);
        corners |= uint32_t{sample.has(corner, conv_.in)} << corner;
      }
      store_chunk(&table().weights[tap][warp_row], weights);
      table().places[tap][warp_row % 8][warp_row / 8] = {
          corners ? (pixel.image * conv_.in.height + sample.top) * conv_.in.width + sample.left : 0, corners};
    }
    __syncwarp();
  }

  // Steps are in the order of pack_sampled_rows. With kCorners of 1, a sample is just its top left corner.
  template <int kCorners, int kColumns>
  __device__ __forceinline__ void multiply(WarpgroupTile<T, kColumns>& tile, const WeightSteps& steps,
                                           int first_channel) {
    const int taps = conv_.window.taps();
    int tap = steps.first % taps, channel = first_channel + steps.first / taps * kStepElements;
    Chunk corners[2][2][kCorners], left[kStepProducts];
    gather(corners, tap, channel);
#pragma unroll 1
    for (int step = steps.first; step < steps.end; ++step) {
      blend(corners, tap, left);
      reading_.wait_until_full();
      tile.start(left, reading_.stage());
      if (++tap == taps) tap = 0, channel += kStepElements;
      if (step + 1 < steps.end) gather(corners, tap, channel);
      fetch(steps, step + kAhead);
      tile.wait();
      reading_.release();
      reading_.advance();
    }
  }

 private:
  static constexpr int kAhead = Shape::kStages - 1;
  // An eighth of the instructions. bf16 has too few digits to be blended in its own type.
  static constexpr bool kBlendsHalves = std::is_same_v<T, Half>;

  __device__ SampleTable& table() const {
    return reinterpret_cast<SampleTable*>(swizzled_memory() + Ring::kBytes)[warp_];
  }

  // Odd rows load the second half of a step first, or neighbouring rows would ask L1 for the same banks.
  __device__ static bool odd_row() { return lane_in_warp() / 4 % 2 != 0; }

  __device__ __forceinline__ void fetch(const WeightSteps& steps, int step) {
    if (step >= steps.end) return;
    if (warp_ == 0) {
      filling_.wait_until_empty();
      if (lane_in_warp() == 0) {
        arrive_expecting(filling_.full(), steps.box_bytes);
        steps.copy(step, filling_.stage(), filling_.full());
      }
      __syncwarp();
    }
    filling_.advance();
  }

  template <int kCorners>
  __device__ __forceinline__ void gather(Chunk (&corners)[2][2][kCorners], int tap, int channel) const {
    constexpr int kHalf = kStepBytes / 2;
    const Chunk places = load_chunk(table().places[tap][lane_in_warp() / 4]);
    const uint32_t pixel_bytes = conv_.in.channels * sizeof(T);
    const uint32_t within_pixel = channel * sizeof(T) + lane_in_warp() % 4 * kChunkBytes + (odd_row() ? kHalf : 0);
    const std::byte* first = static_cast<const std::byte*>(conv_.input) + within_pixel;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
#pragma unroll
      for (int corner = 0; corner < kCorners; ++corner) {
        const uint32_t pixel = places.word[2 * row] + corner / 2 * conv_.in.width + corner % 2;
        // A weight of zero would not do for a corner outside the image, because zero times infinity is NaN.
        const bool inside = (places.word[2 * row + 1] >> corner & 1) != 0;
        const std::byte* source = inside ? first + uint64_t{pixel} * pixel_bytes : zeros_ + kHalf;
        corners[row][0][corner] = load_chunk(source);
        corners[row][1][corner] = load_chunk(source + (odd_row() ? -kHalf : kHalf));
      }
    }
  }

  template <int kCorners>
  __device__ __forceinline__ static Chunk blended(const Chunk (&corners)[kCorners], const Chunk& weights) {
    if constexpr (kCorners == 1) {
      return corners[0];
    } else if constexpr (kBlendsHalves) {
      Chunk sums{};
#pragma unroll
      for (int i = 0; i < 4 * kCorners; ++i) {
        sums.word[i % 4] = multiply_add_halves(corners[i / 4].word[i % 4], weights.word[i / 4], sums.word[i % 4]);
      }
      return sums;
    } else {
      return blend_in_f32<T>(corners, {element_of<float>(weights, 0), element_of<float>(weights, 1),
                                       element_of<float>(weights, 2), element_of<float>(weights, 3)});
    }
  }

  template <int kCorners>
  __device__ __forceinline__ void blend(const Chunk (&corners)[2][2][kCorners], int tap,
                                        Chunk (&left)[kStepProducts]) const {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const Chunk weights = load_chunk(&table().weights[tap][lane_in_warp() / 4 + 8 * row]);
      const Chunk first = blended(corners[row][0], weights), second = blended(corners[row][1], weights);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        left[i / 2].word[i % 2 * 2 + row] = odd_row() ? second.word[i] : first.word[i];
        left[2 + i / 2].word[i % 2 * 2 + row] = odd_row() ? first.word[i] : second.word[i];
      }
    }
  }

  const ConvProblem& conv_;
  const std::byte* zeros_;
  int warp_;
  Ring filling_, reading_;
};

}  // namespace ws::cuda
