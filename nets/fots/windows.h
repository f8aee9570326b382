// Which parts of an image go through the network. They start at multiples of its stride, so that where they overlap it
// sees the same cells.
#pragma once

#include <span>
#include <vector>

#include "nets/fots/word.h"

namespace ws {

inline constexpr int kTileOverlap = 256;

// The pixels [left, right) x [top, bottom).
struct Region {
  int left, top, right, bottom;

  int width() const { return right - left; }
  int height() const { return bottom - top; }
  int64_t area() const { return int64_t{width()} * height(); }
};

// The fewest overlapping tiles that cover the region. `most_side` is a multiple of the stride, and at least the
// overlap.
std::vector<Region> tiles_of(const Region& region, int most_side);

// Of the image: the box, lengthened by `along` at each end and heightened by `across` on each side.
Region region_around(const WordBox& box, float along, float across, const Region& image);

// Joins regions for as long as that adds next to no area.
std::vector<Region> joined(std::span<const Region> regions);

// Whether the box comes within its height of an edge of the window beyond which the image goes on.
bool is_cut(const WordBox& box, const Region& window, const Region& image);

}  // namespace ws
