// The host side of the CUDA tile engine: its tiles, the choice among them, and the layout of its weights.
#pragma once

#include <array>
#include <span>

#include "kernels/core/buffer.h"
#include "kernels/core/product.h"

namespace ws::cuda {

// One step of the main loop takes this many bytes of depth from every row of both operands.
inline constexpr int kStepBytes = 128;
// The most that one block may have on sm_86 and sm_89.
inline constexpr int kMaxSharedBytes = 99 << 10;
inline constexpr int kMaxTileColumns = 256;

struct Tile {
  int rows, columns;            // Of the output, for one block.
  int row_warps, column_warps;  // How the block's warps divide it.
  int stages;

  constexpr int threads() const { return 32 * row_warps * column_warps; }
  constexpr int stage_bytes() const { return (rows + columns) * kStepBytes; }
};

// For loaders that copy whole chunks.
inline constexpr std::array kDenseTiles{Tile{128, 128, 2, 2, 3}, Tile{128, 64, 2, 2, 3}, Tile{64, 64, 2, 2, 4},
                                        Tile{128, 32, 4, 1, 3}};
// Split f32 operands leave no registers for the largest tile.
inline constexpr std::array kDenseF32Tiles{kDenseTiles[1], kDenseTiles[2], kDenseTiles[3]};
// Wide, because every column block repeats the gather; short, so that the gathered corners fit in registers.
inline constexpr std::array kDeformTiles{Tile{64, 256, 2, 4, 2}, Tile{64, 128, 2, 4, 2}, Tile{64, 64, 4, 2, 2}};
// For loaders that gather single elements. Small, so that several blocks on a multiprocessor hide their latency.
inline constexpr std::array kElementTiles{Tile{64, 64, 2, 2, 2}};

constexpr int dense_tile_count(DType dtype) {
  return static_cast<int>(dtype == DType::f32 ? kDenseF32Tiles.size() : kDenseTiles.size());
}

struct TilePlan {
  int tile;    // Index among the candidates.
  int splits;  // Blocks that share the depth of one output tile. Above 1, a second kernel adds their sums in order.
};

// A pure function of shape and device. `gather_cost` is what loading a row costs, relative to copying it.
TilePlan choose_plan(std::span<const Tile> candidates, const Product& product, const Device& device, int gather_cost,
                     const TileOverride& forced);

int step_count(DType dtype, int depth);
size_t tile_scratch_bytes(const Device& device);
// [step][groups * columns][kStepBytes], so that a tile's weights for one step are contiguous. Depth is padded with
// zeros, and the end with room for a tile that hangs over it.
Buffer pack_rows(const Device& device, DType dtype, const Weights& weights);

}  // namespace ws::cuda
