// One stage of the CUDA tile engine in shared memory: how a block fills it, and how a warp multiplies from it.
#pragma once

#include "kernels/device/launch.cuh"
#include "kernels/device/tile_plan.h"
#include "kernels/device/values.cuh"

namespace ws::cuda {

inline constexpr int kStepChunks = kStepBytes / kChunkBytes;

// Eight consecutive rows hold the same chunk in eight different places, so neither ldmatrix nor a row of copies has
// a bank conflict.
__device__ __forceinline__ int swizzled_offset(int row, int chunk) {
  return row * kStepBytes + (chunk ^ (row % kStepChunks)) * kChunkBytes;
}

// The chunks that one thread fills: the same place in kCount rows.
template <int kRows, int kThreads>
struct ThreadChunks {
  static constexpr int kRowStep = kThreads / kStepChunks;
  static constexpr int kCount = kRows / kRowStep;
  static_assert(kRows % kRowStep == 0 && kRowStep % kStepChunks == 0);

  __device__ static int chunk() { return thread_in_block() % kStepChunks; }
  __device__ static int row(int i) { return thread_in_block() / kStepChunks + i * kRowStep; }
  __device__ static std::byte* in(std::byte* operand, int i) {
    return operand + swizzled_offset(row(0), chunk()) + i * kRowStep * kStepBytes;
  }
  // Of the chunk's first element.
  template <class T>
  __device__ static int depth(int step) {
    return (step * kStepChunks + chunk()) * kChunkElements<T>;
  }
};

// The part of a tile that one warp sums, as fragments of 16 rows by 8 columns.
template <class T, int kRows, int kColumns>
class WarpTile {
 public:
  static_assert(kRows % 16 == 0 && kColumns % 16 == 0);

  __device__ WarpTile(int first_row, int first_column) : first_row_(first_row), first_column_(first_column) {}

  __device__ __forceinline__ void multiply(const std::byte* left, const std::byte* right) {
    const int lane = lane_in_warp();
    // The three products of f32 leave no registers for unrolling.
#pragma unroll(std::is_same_v <T, float> ? 1 : kStepChunks / 2)
    for (int chunk = 0; chunk < kStepChunks; chunk += 2) {
      Fragment a[kRows / 16];
#pragma unroll
      for (int i = 0; i < kRows / 16; ++i) {
        a[i] = fragment_at(left + swizzled_offset(first_row_ + lane % 16, chunk + lane / 16) + i * 16 * kStepBytes);
      }
#pragma unroll
      for (int j = 0; j < kColumns / 16; ++j) {
        const int column = first_column_ + lane % 8 + lane / 16 * 8;
        const Fragment b = fragment_at(right + swizzled_offset(column, chunk + lane / 8 % 2) + j * 16 * kStepBytes);
#pragma unroll
        for (int i = 0; i < kRows / 16; ++i) {
          accumulate(sums_[i][2 * j], a[i], b, 0);
          accumulate(sums_[i][2 * j + 1], a[i], b, 2);
        }
      }
    }
  }

  __device__ __forceinline__ void write_to(float* tile, int stride) const {
    float* mine = tile + (first_row_ + lane_in_warp() / 4) * stride + first_column_ + lane_in_warp() % 4 * 2;
#pragma unroll
    for (int i = 0; i < kRows / 16; ++i) {
#pragma unroll
      for (int j = 0; j < kColumns / 8; ++j) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          *reinterpret_cast<float2*>(mine + (i * 16 + half * 8) * stride + j * 8) =
              float2{sums_[i][j][2 * half], sums_[i][j][2 * half + 1]};
        }
      }
    }
  }

 private:
  // An f32 value is the sum of two tf32 values; the 16-bit types use `high` alone.
  struct Fragment {
    Chunk high, low;
  };

  __device__ __forceinline__ static Fragment fragment_at(const std::byte* row) {
    Fragment fragment{load_matrices(row), {}};
    if constexpr (std::is_same_v<T, float>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float value = __uint_as_float(fragment.high.word[i]);
        fragment.high.word[i] = round_to_tf32(value);
        fragment.low.word[i] = round_to_tf32(value - __uint_as_float(fragment.high.word[i]));
      }
    }
    return fragment;
  }

  __device__ __forceinline__ static void accumulate(float (&sums)[4], const Fragment& a, const Fragment& b, int word) {
    if constexpr (std::is_same_v<T, float>) {
      // Tensor cores truncate as they add, which would bias a long sum, so the running total is kept outside them.
      float part[4] = {};
      mma<T>(part, a.low, b.high.word[word], b.high.word[word + 1]);
      mma<T>(part, a.high, b.low.word[word], b.low.word[word + 1]);
      mma<T>(part, a.high, b.high.word[word], b.high.word[word + 1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += part[i];
    } else {
      mma<T>(sums, a.high, b.high.word[word], b.high.word[word + 1]);
    }
  }

  int first_row_, first_column_;
  float sums_[kRows / 16][kColumns / 8][4] = {};
};

}  // namespace ws::cuda
