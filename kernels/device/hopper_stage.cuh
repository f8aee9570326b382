// The parts that the kernels of the Hopper path are made of: a ring of stages, a block's share of the work, and the
// sums of a warpgroup.
#pragma once

#include "kernels/device/hopper_plan.h"
#include "kernels/device/ptx_sm90.cuh"
#include "kernels/device/tile_stage.cuh"

namespace ws::cuda {

inline constexpr int kWarpgroupThreads = 4 * kWarpSize;
inline constexpr int kWarpRows = kWarpgroupRows / 4;
// One wgmma takes two chunks of every row.
inline constexpr int kStepProducts = kStepChunks / 2;

// Through a shuffle, which tells the compiler that the whole warp has the same value.
__device__ __forceinline__ int warp_in_block() { return __shfl_sync(0xffffffffu, thread_in_block() / kWarpSize, 0); }

// For rows laid out by swizzled_offset from a multiple of 1,024 bytes. Adding n moves it n chunks along the rows.
__device__ __forceinline__ uint64_t matrix_descriptor(const void* first_row) {
  constexpr uint64_t kSwizzle128 = 1, kChunksPerEightRows = 8 * kStepChunks, kUnusedLeadingOffset = 1;
  return kSwizzle128 << 62 | kChunksPerEightRows << 32 | kUnusedLeadingOffset << 16 |
         (shared_address(first_row) & 0x3ffff) / kChunkBytes;
}

// A place in the ring of stages at the start of shared memory. Fillers and readers each walk it in the same order. A
// stage has two barriers: `full` ends a phase when it may be read, and `empty` when it may be filled again.
template <int kStages, int kStageBytes>
class StageRing {
 public:
  static constexpr int kBytes = kStages * (kStageBytes + 2 * sizeof(uint64_t));
  static_assert(kStageBytes % 1024 == 0);

  // By the whole block.
  __device__ static void set_up(int filler_arrivals, int reading_warps) {
    if (thread_in_block() == 0) {
#pragma unroll
      for (int stage = 0; stage < kStages; ++stage) {
        init_barrier(barriers() + stage, filler_arrivals);
        init_barrier(barriers() + kStages + stage, reading_warps);
      }
      fence_async_proxy();
    }
    __syncthreads();
  }

  __device__ std::byte* stage() const { return swizzled_memory() + index_ * kStageBytes; }
  __device__ uint64_t* full() const { return barriers() + index_; }

  __device__ void wait_until_empty() const { wait_phase(full() + kStages, parity_ ^ 1); }
  __device__ void wait_until_full() const {
    wait_phase(full(), parity_);
    __syncwarp();  // Lanes may leave the wait apart, and wgmma needs them together.
  }
  // By every reading warp, once its products on the stage have ended.
  __device__ void release() const {
    if (lane_in_warp() == 0) arrive(full() + kStages);
  }

  __device__ void advance() {
    if (++index_ == kStages) index_ = 0, parity_ ^= 1;
  }

 private:
  __device__ static uint64_t* barriers() {
    return reinterpret_cast<uint64_t*>(swizzled_memory() + kStages * kStageBytes);
  }

  int index_ = 0, parity_ = 0;
};

struct HopperLaunch {
  TensorMap weights;
  Product product;
  TileGrid grid;
  Schedule schedule;
  float* shared_sums;      // [slot][tile row][tile column]
  const std::byte* zeros;  // The padding at the end of the weights.
};

// What a block does of one tile.
struct TileShare {
  int group, first_row, first_column, first_step, end_step;
  int slot;  // Negative if the block has the whole tile.
};

template <class Body>
__device__ __forceinline__ void for_each_share(const HopperLaunch& launch, Body&& body) {
  const TileGrid& grid = launch.grid;
#pragma unroll 1
  for (int round = 0;; ++round) {
    const StepRange work = launch.schedule.work(block_in_grid(), round);
    if (work.first >= work.end) return;
    const int shared_tile = work.tile - launch.schedule.whole_tiles;
    body(TileShare{grid.group(work.tile), grid.first_row(work.tile), grid.first_column(work.tile), work.first, work.end,
                   shared_tile < 0 ? -1 : Schedule::slot(block_in_grid(), shared_tile)});
  }
}

// A tile's packed weights for the steps [first, end).
struct WeightSteps {
  const TensorMap* map;
  int first_row, rows_per_step, box_bytes, first, end;

  // Columns past the end get whatever follows in the buffer; their sums are never stored.
  __device__ void copy(int step, std::byte* right, uint64_t* barrier) const {
    copy_box(right, *map, barrier, first_row + step * rows_per_step);
  }
};

__device__ __forceinline__ WeightSteps weight_steps(const HopperLaunch& launch, const TileShare& share, int first,
                                                    int end) {
  const Product& product = launch.product;
  return {&launch.weights,
          share.group * product.columns + share.first_column,
          product.groups * product.columns,
          launch.grid.tile_columns * kStepBytes,
          first,
          end};
}

// The sums of 64 rows, 16 in each of four warps.
template <class T, int kColumns>
class WarpgroupTile {
 public:
  __device__ __forceinline__ WarpgroupTile() {
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) sums_[i] = 0, pin(sums_[i]);
  }

  // Each starts one step, as one group of products.
  __device__ __forceinline__ void start(const std::byte* left, const std::byte* right) {
    const uint64_t first = matrix_descriptor(left);
    start_products(right, [&](int i) { return first + 2 * i; });
  }
  __device__ __forceinline__ void start(Chunk (&left)[kStepProducts], const std::byte* right) {
#pragma unroll
    for (int i = 0; i < 4 * kStepProducts; ++i) pin(left[i / 4].word[i % 4]);
    start_products(right, [&](int i) -> const Chunk& { return left[i]; });
  }

  __device__ __forceinline__ void wait() {
    wait_products<0>();
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) pin(sums_[i]);
  }

  // Calls body(row in the warp, column, sum) for this lane's sums.
  template <class Body>
  __device__ __forceinline__ void for_each_sum(const Body& body) const {
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) {
      body(lane_in_warp() / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane_in_warp() % 4 * 2 + i % 2, sums_[i]);
    }
  }

  // Applies the epilogue, or leaves the sums in the share's slot. `warp` counts those that multiply.
  __device__ __forceinline__ void write(const HopperLaunch& launch, const TileShare& share, int warp) const {
    const Product& product = launch.product;
    const int tile_row = warp * kWarpRows + lane_in_warp() / 4, tile_column = lane_in_warp() % 4 * 8;
    if (share.slot >= 0) {
      float* mine = launch.shared_sums + (share.slot * launch.grid.tile_rows + tile_row) * kColumns + tile_column;
#pragma unroll
      for (int i = 0; i < kPieces; ++i) store(piece(i), mine + row_of(i) * kColumns + column_of(i));
      return;
    }
    const int row = share.first_row + tile_row,
              column = share.group * product.columns + share.first_column + tile_column;
    const int columns_left = product.columns - share.first_column - tile_column;
    const auto wanted = [&](int i) { return row + row_of(i) < product.rows && column_of(i) < columns_left; };
    // The residual may be the output, so the compiler would not start its loads before earlier stores by itself.
    Epilogue epilogue = product.epilogue;
    const T* residual = static_cast<const T*>(epilogue.residual);
    epilogue.residual = nullptr;
#pragma unroll
    for (int first = 0; first < kPieces; first += kPiecesInFlight) {
      Chunk added[kPiecesInFlight] = {};
#pragma unroll
      for (int i = first; i < first + kPiecesInFlight; ++i) {
        if (!residual || !wanted(i)) continue;
        added[i - first] = load_chunk(residual + (row + row_of(i)) * epilogue.row_stride + column + column_of(i));
      }
#pragma unroll
      for (int i = first; i < first + kPiecesInFlight; ++i) {
        Values<8> values = piece(i);
#pragma unroll
        for (int element = 0; element < 8; ++element) values.at[element] += element_of<T>(added[i - first], element);
        if (wanted(i)) finish<T>(epilogue, values, row + row_of(i), column + column_of(i));
      }
    }
  }

 private:
  // A piece is eight adjacent sums of one row.
  static constexpr int kPieces = kColumns / 16;
  static constexpr int kPiecesInFlight = kColumns < 256 ? 4 : 2;  // As many as the registers allow.
  __device__ static constexpr int row_of(int piece) { return piece % 2 * 8; }
  __device__ static constexpr int column_of(int piece) { return piece / 2 * 32; }

  template <class Left>
  __device__ __forceinline__ void start_products(const std::byte* right, const Left& left) {
    const uint64_t first = matrix_descriptor(right);
    fence_products();
#pragma unroll
    for (int i = 0; i < kStepProducts; ++i) wgmma<T>(sums_, left(i), first + 2 * i);
    commit_products();
  }

  // The four lanes of a row hold a pair from each of four fragments, and transpose them to hold one fragment each.
  __device__ __forceinline__ Values<8> piece(int index) const {
    Values<8> values;
#pragma unroll
    for (int i = 0; i < 8; ++i) values.at[i] = sums_[index / 2 * 16 + i / 2 * 4 + index % 2 * 2 + i % 2];
#pragma unroll
    for (int distance = 1; distance <= 2; ++distance) {
      const bool upper = (lane_in_warp() & distance) != 0;
#pragma unroll
      for (int low = 0; low < 8; ++low) {
        if ((low & 2 * distance) != 0) continue;
        const float first = values.at[low], second = values.at[low + 2 * distance];
        const float other = __shfl_xor_sync(0xffffffffu, upper ? first : second, distance);
        values.at[low] = upper ? other : first;
        values.at[low + 2 * distance] = upper ? second : other;
      }
    }
    return values;
  }

  float sums_[kColumns / 2];
};

}  // namespace ws::cuda
