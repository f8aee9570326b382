// The fastest choice for shapes that have been timed on a GPU with the Hopper path. It overrides the estimates.
#pragma once

#include "kernels/device/hopper_plan.h"

namespace ws::cuda {

struct MeasuredTile {
  Feed feed;
  int multiprocessors, rows, columns, depth;  // Of a product with one group.
  TileOverride fastest;
};

// Each row is one that bench-tile_sweep prints. It has not run on a GPU yet, so there are none.
inline constexpr std::initializer_list<MeasuredTile> kMeasuredTiles{};

struct PathChoice {
  bool hopper;
  TileOverride tile;
};

// A pure function: what is forced, or else what was measured, or else the Hopper path wherever it can be taken.
PathChoice choose_path(const Device& device, const Product& product, Feed feed, bool operands_suit,
                       const TileOverride& forced, std::span<const MeasuredTile> measured = kMeasuredTiles);

}  // namespace ws::cuda
