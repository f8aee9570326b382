// The host side of the tile engine's Hopper path: its tiles, the choice among them, and how blocks divide the work.
#pragma once

#include "kernels/core/window.h"
#include "kernels/device/tile_plan.h"

namespace ws::cuda {

// The path takes f16 and bf16 only.
inline constexpr int kStepElements = kStepBytes / 2;
inline constexpr int kWarpgroupRows = 64;
inline constexpr int kMaxSampledTaps = 9;

// Where the left operand comes from.
enum class Feed {
  copied,   // The copy engine writes it to shared memory.
  loaded,   // A warpgroup does, with a loader of the sm_80 path.
  sampled,  // Each warp blends it into its own registers.
};

struct HopperTile {
  Feed feed;
  int rows, columns, stages;
  int resident = 1;  // Blocks on a multiprocessor. With two, one multiplies while the other stores.
};

inline constexpr std::array kCopiedTiles{HopperTile{Feed::copied, 128, 256, 4}, HopperTile{Feed::copied, 128, 128, 6},
                                         HopperTile{Feed::copied, 64, 128, 4, 2},
                                         HopperTile{Feed::copied, 128, 64, 4, 2}};
inline constexpr std::array kLoadedTiles{HopperTile{Feed::loaded, 128, 128, 5}, HopperTile{Feed::loaded, 128, 64, 6}};
// Few stages, because what shared memory leaves is the L1 cache that serves the corners.
inline constexpr std::array kSampledTiles{HopperTile{Feed::sampled, 128, 256, 3},
                                          HopperTile{Feed::sampled, 128, 128, 4}, HopperTile{Feed::sampled, 128, 64, 4},
                                          HopperTile{Feed::sampled, 192, 64, 4}};
// For deformable layers that compute their own offsets.
inline constexpr std::array kOffsetTiles{kSampledTiles[1], kSampledTiles[2]};

std::span<const HopperTile> hopper_tiles(Feed feed);

// The steps [first, end) of one tile. None, if the block has finished.
struct StepRange {
  int tile, first, end;
};

// Blocks stay for the whole product and take whole tiles in turn. The tiles of a last, partial round may be shared:
// their steps are laid end to end and cut into equal runs, one for each of the first `sharing_blocks` blocks. A second
// kernel adds the runs' sums in order, so no block waits for another and results repeat bit for bit.
struct Schedule {
  int blocks, steps, whole_tiles, shared_tiles, sharing_blocks;

  WS_HOST_DEVICE int run_start(int block) const { return block * shared_tiles * steps / sharing_blocks; }
  WS_HOST_DEVICE int block_of(int shared_step) const {
    return ((shared_step + 1) * sharing_blocks - 1) / (shared_tiles * steps);
  }
  // Where a block leaves its sums for a shared tile. Neither number falls along the steps, so no two pairs collide.
  WS_HOST_DEVICE static int slot(int block, int shared_tile) { return block + shared_tile; }

  WS_HOST_DEVICE StepRange work(int block, int round) const {
    if (block + round * blocks < whole_tiles) return {block + round * blocks, 0, steps};
    if (block >= sharing_blocks) return {};
    const int start = run_start(block), tile = start / steps + round - whole_tiles / blocks;
    return {whole_tiles + tile, greater(start - tile * steps, 0), lesser(run_start(block + 1) - tile * steps, steps)};
  }
};

// Tiles that read the same rows are neighbours, so that they meet in L2.
struct TileGrid {
  int tile_rows, tile_columns, column_tiles, groups;

  WS_HOST_DEVICE int group(int tile) const { return tile / column_tiles % groups; }
  WS_HOST_DEVICE int first_row(int tile) const { return tile / column_tiles / groups * tile_rows; }
  WS_HOST_DEVICE int first_column(int tile) const { return tile % column_tiles * tile_columns; }
};

struct HopperPlan {
  int tile;  // Index among the candidates.
  TileGrid grid;
  Schedule schedule;
};

// Up to `splits` blocks share each tile of the last round.
Schedule divide_work(int tiles, int steps, int most_blocks, int splits);
// A pure function of shape and device.
HopperPlan choose_hopper_plan(std::span<const HopperTile> candidates, const Product& product, const Device& device,
                              const TileOverride& forced);
size_t hopper_scratch_bytes(const Device& device);

// Needs 16-bit storage and an output of whole, aligned chunks; `operands_suit` is what the caller's feed needs.
bool takes_hopper_path(const Device& device, const Product& product, bool operands_suit, const TileOverride& forced);
bool is_chunk_aligned(const void* pointer);
// Copied if each step lies within one tap, and the window within the limits of a tensor map.
Feed dense_feed(const Window& window, int channels, int groups);

bool suits_sampled_tiles(DType dtype, const Weights& weights);
// As pack_rows, in another order of depth. Steps run through the taps of one slab of 64 channels, which then stays in
// L1, before the next slab. Within a step, the values that wgmma takes from one lane are two runs of eight channels.
Buffer pack_sampled_rows(const Device& device, DType dtype, const Weights& weights);

}  // namespace ws::cuda
