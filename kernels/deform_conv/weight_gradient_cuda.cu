// The backward steps that sum over rows: the gradients of weight and bias.
//
// The weight's gradient is a product whose depth is the rows, so both operands lie transposed to the tile engine's.
// They are copied to shared memory as they are, and turned on the way into the tensor cores' fragments.
#include "kernels/deform_conv/sampling.cuh"
#include "kernels/deform_conv/steps.h"

namespace ws::cuda {
namespace {

constexpr int kWarpOutputs = 64, kWarpDepth = 32, kDepthWarps = 4, kTileDepth = kWarpDepth * kDepthWarps;
constexpr int kStages = 4, kPadding = 8;  // The padding spreads the rows of a fragment over all banks.

int output_warps(const Bundles& bundles) { return bundles.outputs > kWarpOutputs ? 2 : 1; }

int64_t tile_count(const Bundles& bundles) {
  return int64_t{bundles.count} * ceil_div(bundles.outputs, output_warps(bundles) * kWarpOutputs) *
         ceil_div(bundles.depth(), kTileDepth);
}

template <class T, int kOutputWarps>
struct Stage {
  static constexpr int kRows = 64 / sizeof(T), kOutputs = kOutputWarps * kWarpOutputs;
  static constexpr int kThreads = kOutputWarps * kDepthWarps * kWarpSize;

  T gradients[kRows][kOutputs + kPadding];
  T samples[kRows][kTileDepth + kPadding];
};

// Copies the first `rows` x `columns` of a matrix, and zeros beyond them.
template <int kThreads, class T, int kRows, int kStride>
__device__ __forceinline__ void copy_tile(T (&tile)[kRows][kStride], const T* source, int64_t stride, int rows,
                                          int columns, bool wide) {
  constexpr int kWidth = kChunkElements<T>, kChunks = (kStride - kPadding) / kWidth;
#pragma unroll
  for (int pass = 0; pass < kRows * kChunks / kThreads; ++pass) {
    const int chunk = pass * kThreads + thread_in_block(), row = chunk / kChunks, column = chunk % kChunks * kWidth;
    const bool valid = row < rows && column < columns;
    const T* from = valid ? source + row * stride + column : source;
    if (wide) {
      copy_async(&tile[row][column], from, valid);
    } else {
#pragma unroll 1
      for (int i = 0; i < kWidth; ++i) tile[row][column + i] = valid && column + i < columns ? from[i] : T{};
    }
  }
}

using WarpSums = float[kWarpOutputs / 16][kWarpDepth / 8][4];

template <class T, int kOutputWarps>
__device__ __forceinline__ void multiply_stage(const Stage<T, kOutputWarps>& stage, int output, int depth,
                                               WarpSums& sums) {
  const int lane = lane_in_warp();
#pragma unroll
  for (int row = 0; row < Stage<T, kOutputWarps>::kRows; row += 16) {
    Chunk b[kWarpDepth / 16];
#pragma unroll
    for (int j = 0; j < kWarpDepth / 16; ++j) {
      b[j] = load_matrices<true>(&stage.samples[row + lane % 16][depth + j * 16 + lane / 16 * 8]);
    }
#pragma unroll
    for (int i = 0; i < kWarpOutputs / 16; ++i) {
      const Chunk a =
          load_matrices<true>(&stage.gradients[row + lane % 8 + lane / 16 * 8][output + i * 16 + lane / 8 % 2 * 8]);
#pragma unroll
      for (int j = 0; j < kWarpDepth / 8; ++j) {
        mma<T>(sums[i][j], a, b[j / 2].word[j % 2 * 2], b[j / 2].word[j % 2 * 2 + 1]);
      }
    }
  }
}

__device__ __forceinline__ void split_tf32(float value, uint32_t& high, uint32_t& low) {
  high = round_to_tf32(value);
  low = round_to_tf32(value - __uint_as_float(high));
}

// ldmatrix cannot turn 32-bit values, so these fragments are read singly. An f32 value is the sum of two tf32 values.
template <int kOutputWarps>
__device__ __forceinline__ void multiply_stage(const Stage<float, kOutputWarps>& stage, int output, int depth,
                                               WarpSums& sums) {
  const int across = lane_in_warp() / 4;
#pragma unroll 1
  for (int row = lane_in_warp() % 4; row < Stage<float, kOutputWarps>::kRows; row += 8) {
    uint32_t b_high[kWarpDepth / 8][2], b_low[kWarpDepth / 8][2];
#pragma unroll
    for (int k = 0; k < kWarpDepth / 4; ++k) {
      split_tf32(stage.samples[row + k % 2 * 4][depth + k / 2 * 8 + across], b_high[k / 2][k % 2], b_low[k / 2][k % 2]);
    }
#pragma unroll
    for (int i = 0; i < kWarpOutputs / 16; ++i) {
      Chunk high, low;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        split_tf32(stage.gradients[row + k / 2 * 4][output + i * 16 + k % 2 * 8 + across], high.word[k], low.word[k]);
      }
#pragma unroll
      for (int j = 0; j < kWarpDepth / 8; ++j) {
        float part[4] = {};  // Tensor cores truncate as they add, so the long sum stays outside them.
        mma<float>(part, low, b_high[j][0], b_high[j][1]);
        mma<float>(part, high, b_low[j][0], b_low[j][1]);
        mma<float>(part, high, b_high[j][0], b_high[j][1]);
#pragma unroll
        for (int k = 0; k < 4; ++k) sums[i][j][k] += part[k];
      }
    }
  }
}

// A block owns one tile of one part of the sums, and that part's share of the chunk's rows.
template <class T, int kOutputWarps>
__global__ void __launch_bounds__(Stage<T, kOutputWarps>::kThreads, 1)
    multiply_samples(const BackwardProblem problem, const PartialSums totals, bool wide_gradients) {
  using Tile = Stage<T, kOutputWarps>;
  const Bundles& bundles = problem.bundles;
  const int depth_tiles = ceil_div(bundles.depth(), kTileDepth),
            output_tiles = ceil_div(bundles.outputs, Tile::kOutputs);
  const int first_output = block_in_grid() % output_tiles * Tile::kOutputs, rest = block_in_grid() / output_tiles;
  const int first_depth = rest % depth_tiles * kTileDepth;
  const int bundle = rest / depth_tiles % bundles.count, part = rest / depth_tiles / bundles.count;
  const int all_steps = ceil_div(problem.chunk.rows, Tile::kRows), first_step = all_steps * part / totals.parts;
  const int steps = all_steps * (part + 1) / totals.parts - first_step;
  if (steps == 0) return;

  const int64_t gradient_stride = bundles.all_outputs(), sample_stride = problem.row_columns();
  const T* gradients = static_cast<const T*>(problem.output_gradient) + (bundle * bundles.outputs + first_output);
  const T* samples = static_cast<const T*>(problem.columns) + (bundle * bundles.depth() + first_depth);
  const int warp = thread_in_block() / kWarpSize;
  const int warp_output = warp / kDepthWarps * kWarpOutputs, warp_depth = warp % kDepthWarps * kWarpDepth;
  const bool warp_has_work = first_output + warp_output < bundles.outputs && first_depth + warp_depth < bundles.depth();
  Tile* stages = reinterpret_cast<Tile*>(shared_memory());
  WarpSums sums = {};
#pragma unroll 1
  for (int next = 0; next < steps + kStages - 1; ++next) {
    const int step = next - (kStages - 1);
    if (step >= 0) {
      wait_copies<kStages - 2>();
      __syncthreads();
    }
    if (next < steps) {
      const int row = (first_step + next) * Tile::kRows, rows = problem.chunk.rows - row;
      Tile& stage = stages[next % kStages];
      copy_tile<Tile::kThreads>(stage.gradients, gradients + row * gradient_stride, gradient_stride, rows,
                                bundles.outputs - first_output, wide_gradients);
      copy_tile<Tile::kThreads>(stage.samples, samples + row * sample_stride, sample_stride, rows,
                                bundles.depth() - first_depth, bundles.depth() % kChunkElements<T> == 0);
    }
    commit_copies();
    if (step >= 0 && warp_has_work) multiply_stage(stages[step % kStages], warp_output, warp_depth, sums);
  }

  float* target = totals.data + (int64_t{part} * bundles.count + bundle) * bundles.outputs * bundles.depth();
#pragma unroll
  for (int i = 0; i < kWarpOutputs / 8; ++i) {
    const int output = first_output + warp_output + i * 8 + lane_in_warp() / 4;
#pragma unroll
    for (int j = 0; j < kWarpDepth / 4; ++j) {
      const int depth = first_depth + warp_depth + j / 2 * 8 + lane_in_warp() % 4 * 2 + j % 2;
      if (output >= bundles.outputs || depth >= bundles.depth()) continue;
      target[int64_t{output} * bundles.depth() + depth] += sums[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
  }
}

template <class T, int kOutputWarps>
void launch_product(const Queue& queue, const BackwardProblem& problem, const PartialSums& sums) {
  using Tile = Stage<T, kOutputWarps>;
  const bool wide = problem.bundles.outputs % kChunkElements<T> == 0 && chunk_aligned({problem.output_gradient});
  launch(queue, {tile_count(problem.bundles) * sums.parts, Tile::kThreads, kStages * sizeof(Tile)},
         multiply_samples<T, kOutputWarps>, problem, sums, wide);
}

// A thread owns kWidth adjacent sums of one part, which takes every `parts`-th row.
template <class T, int kWidth>
__global__ void sum_rows(const RowSum sum) {
  const int64_t width = int64_t{sum.channels} * sum.repeats, first = thread_in_grid() * kWidth;
  if (first >= width * sum.sums.parts) return;
  const T* factors = static_cast<const T*>(sum.factors) + first % sum.channels;
  const int64_t column = first % width;
  Values<kWidth> total{};
#pragma unroll 4
  for (int64_t row = first / width; row < sum.rows; row += sum.sums.parts) {
    const Values<kWidth> factor = load<kWidth>(factors + row * sum.channels);
    if (sum.values) {
      add_products(total, factor, load<kWidth>(static_cast<const T*>(sum.values) + row * width + column));
    } else {
      add_scaled(total, factor);
    }
  }
  add_scaled(total, load<kWidth>(sum.sums.data + first));
  store(total, sum.sums.data + first);
}

}  // namespace

// Two blocks for each multiprocessor, where the weights alone give fewer.
int weight_gradient_parts(const Device& device, const Bundles& bundles) {
  return static_cast<int>(std::clamp<int64_t>(int64_t{2} * device.workers / tile_count(bundles), 1, 64));
}

void add_weight_gradient(const Queue& queue, const BackwardProblem& problem, const PartialSums& sums) {
  with_float_type(problem.deform.conv.product.dtype, [&]<class T>(T) {
    (output_warps(problem.bundles) == 2 ? launch_product<T, 2> : launch_product<T, 1>)(queue, problem, sums);
  });
}

void add_rows(const Queue& queue, const RowSum& sum) {
  with_widest_access(sum.dtype, sum.channels, {sum.factors}, [&]<class T, int kWidth>(T, Width<kWidth>) {
    launch(queue, thread_per_item(int64_t{sum.sums.parts} * sum.channels * sum.repeats / kWidth), sum_rows<T, kWidth>,
           sum);
  });
}

}  // namespace ws::cuda
