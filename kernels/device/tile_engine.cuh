// The CUDA tile engine: output = epilogue(left x weights) on tensor cores. A block owns one output tile, or one split
// of its depth. The left operand comes from a loader, which every thread constructs and calls for its own chunks:
//
//   Loader<T, Chunks>(problem, group, first_row)
//   begin(step, left)   start the loads of a step; the block then multiplies an earlier step
//   end(left)           store whatever begin() left in registers
#pragma once

#include <utility>

#include "kernels/device/tile_stage.cuh"

namespace ws::cuda {

// Division by a value fixed at launch, for dividends below 2^31.
class Divisor {
 public:
  explicit Divisor(int value) : value_(value) {
    while ((int64_t{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - value) << 32) / value + 1);
  }
  __device__ int value() const { return value_; }
  __device__ int quotient(int dividend) const {
    return static_cast<int>((__umulhi(dividend, multiplier_) + dividend) >> shift_);
  }
  __device__ int remainder(int dividend) const { return dividend - quotient(dividend) * value_; }

 private:
  int value_, shift_ = 0;
  uint32_t multiplier_;
};

struct TileLaunch {
  Product product;
  int steps, splits;
  float* partial_sums;  // [split][row][all columns], when splits > 1.
  bool wide_output;
};

// The tile's numbers as plain constants, which is the form that device code can use.
template <const auto& kTiles, size_t kIndex>
struct TileShape {
  static constexpr Tile kTile = kTiles[kIndex];
  static constexpr int kRows = kTile.rows, kColumns = kTile.columns, kStages = kTile.stages;
  static constexpr int kThreads = kTile.threads(), kStageBytes = kTile.stage_bytes();
  static constexpr int kColumnWarps = kTile.column_warps;
  static constexpr int kWarpRows = kRows / kTile.row_warps, kWarpColumns = kColumns / kColumnWarps;
  static constexpr int kSumsStride = kColumns + 8;  // Spreads the rows of a fragment over all banks.
  static constexpr int kSharedBytes = greater(kStages * kStageBytes, kRows* kSumsStride * 4);
  static_assert(kSharedBytes <= kMaxSharedBytes && kColumns <= kMaxTileColumns);
};

struct BlockPlace {
  int group, split, first_row, first_column;
};

// Blocks that read the same rows are neighbours, so that they meet in L2.
template <class Shape>
__device__ __forceinline__ BlockPlace place_of_block(const TileLaunch& launch) {
  const int column_blocks = ceil_div(launch.product.columns, Shape::kColumns);
  const int rest = block_in_grid() / column_blocks, groups = launch.product.groups;
  return {rest % groups, rest / groups % launch.splits, rest / groups / launch.splits * Shape::kRows,
          block_in_grid() % column_blocks * Shape::kColumns};
}

template <class Shape>
__device__ __forceinline__ void copy_weights(const TileLaunch& launch, const BlockPlace& place, int step,
                                             std::byte* right) {
  using Chunks = ThreadChunks<Shape::kColumns, Shape::kThreads>;
  const Product& product = launch.product;
  const int64_t first = (int64_t{step} * product.groups + place.group) * product.columns + place.first_column;
  const auto* source =
      static_cast<const std::byte*>(product.packed_weights) + first * kStepBytes + thread_in_block() * kChunkBytes;
  // Columns past the end read whatever follows in the buffer; their sums are never stored.
#pragma unroll
  for (int i = 0; i < Chunks::kCount; ++i)
    copy_async(Chunks::in(right, i), source + i * Shape::kThreads * kChunkBytes, true);
}

template <class T, class Shape, int kWidth>
__device__ __forceinline__ void write_tile(const TileLaunch& launch, const BlockPlace& place, const float* sums) {
  constexpr int kPieces = Shape::kColumns / kWidth;
  const Product& product = launch.product;
  for (int piece = thread_in_block(); piece < Shape::kRows * kPieces; piece += Shape::kThreads) {
    const int tile_row = piece / kPieces, tile_column = piece % kPieces * kWidth;
    const int row = place.first_row + tile_row;
    if (row >= product.rows || place.first_column + tile_column >= product.columns) continue;
    const int column = place.group * product.columns + place.first_column + tile_column;
    const Values<kWidth> values = load<kWidth>(sums + tile_row * Shape::kSumsStride + tile_column);
    if (launch.splits == 1) {
      finish<T>(product.epilogue, values, row, column);
    } else {
      store(values, launch.partial_sums +
                        (int64_t{place.split} * product.rows + row) * product.groups * product.columns + column);
    }
  }
}

template <class T, class Shape, template <class, class> class Loader, class Problem>
__global__ void __launch_bounds__(Shape::kThreads, 1) tile_product(const TileLaunch launch, const Problem problem) {
  constexpr int kAhead = Shape::kStages - 1, kLeftBytes = Shape::kRows * kStepBytes;
  const BlockPlace place = place_of_block<Shape>(launch);
  const int first_step = launch.steps * place.split / launch.splits;
  const int steps = launch.steps * (place.split + 1) / launch.splits - first_step;
  const int warp = thread_in_block() / kWarpSize;
  Loader<T, ThreadChunks<Shape::kRows, Shape::kThreads>> loader(problem, place.group, place.first_row);
  WarpTile<T, Shape::kWarpRows, Shape::kWarpColumns> tile(warp / Shape::kColumnWarps * Shape::kWarpRows,
                                                          warp % Shape::kColumnWarps * Shape::kWarpColumns);
  const auto stage_of = [](int step) { return shared_memory() + step % Shape::kStages * Shape::kStageBytes; };

  // The first rounds only fill the pipeline.
#pragma unroll 1
  for (int step = -kAhead; step < steps; ++step) {
    if (step >= 0) {
      wait_copies<kAhead - 1>();
      __syncthreads();  // This step has landed, and nobody still reads the stage that is refilled below.
    }
    const int next = step + kAhead;
    if (next < steps) {
      copy_weights<Shape>(launch, place, first_step + next, stage_of(next) + kLeftBytes);
      loader.begin(first_step + next, stage_of(next));
    }
    commit_copies();
    if (step >= 0) tile.multiply(stage_of(step), stage_of(step) + kLeftBytes);
    if (next < steps) loader.end(stage_of(next));
  }

  // Sums pass through shared memory, so that each thread finishes adjacent columns with wide accesses.
  auto* sums = reinterpret_cast<float*>(shared_memory());
  __syncthreads();
  tile.write_to(sums, Shape::kSumsStride);
  __syncthreads();
  if (launch.wide_output) {
    write_tile<T, Shape, kChunkElements<T>>(launch, place, sums);
  } else {
    write_tile<T, Shape, 1>(launch, place, sums);
  }
}

// Adds the splits' sums in order, and applies the epilogue.
void finish_splits(const Queue& queue, const TileLaunch& launch);

template <class T, const auto& kTiles, template <class, class> class Loader, class Problem, size_t kIndex = 0>
void launch_tile(const Queue& queue, int tile, const TileLaunch& arguments, const Problem& problem) {
  if constexpr (kIndex + 1 < kTiles.size()) {
    if (tile != kIndex) return launch_tile<T, kTiles, Loader, Problem, kIndex + 1>(queue, tile, arguments, problem);
  }
  using Shape = TileShape<kTiles, kIndex>;
  const Product& product = arguments.product;
  const int64_t blocks = int64_t{product.groups} * arguments.splits * ceil_div(product.rows, Shape::kRows) *
                         ceil_div(product.columns, Shape::kColumns);
  launch(queue, {blocks, Shape::kThreads, Shape::kSharedBytes}, tile_product<T, Shape, Loader, Problem>, arguments,
         problem);
}

template <class T, const auto& kTiles, template <class, class> class Loader, class Problem>
void multiply_tiles(const Queue& queue, const Product& product, const Problem& problem, int gather_cost,
                    const TileOverride& forced) {
  const TilePlan plan = choose_plan(kTiles, product, queue.device, gather_cost, forced);
  const Epilogue& epilogue = product.epilogue;
  const TileLaunch arguments{product, step_count(product.dtype, product.depth), plan.splits,
                             reinterpret_cast<float*>(queue.scratch.data()),
                             product.columns % kChunkElements<T> == 0 && epilogue.row_stride % kChunkElements<T> == 0 &&
                                 chunk_aligned({epilogue.output, epilogue.residual, epilogue.bias})};
  launch_tile<T, kTiles, Loader>(queue, plan.tile, arguments, problem);
  if (plan.splits > 1) finish_splits(queue, arguments);
}

}  // namespace ws::cuda
