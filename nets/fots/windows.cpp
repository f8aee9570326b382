#include "nets/fots/windows.h"

#include <algorithm>

#include "nets/fots/network.h"

namespace ws {
namespace {

std::vector<std::pair<int, int>> spans_of(int first, int end, int most) {
  if (end - first <= most) return {{first, end}};
  const int overlap = std::min(kTileOverlap, round_up(most / 4, kFotsSideMultiple)), length = end - first - overlap;
  const int step = round_up(ceil_div(length, ceil_div(length, most - overlap)), kFotsSideMultiple);
  std::vector<std::pair<int, int>> spans;
  for (; first + overlap < end; first += step) spans.emplace_back(first, std::min(first + step + overlap, end));
  return spans;
}

Region hull(const Region& a, const Region& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right), std::max(a.bottom, b.bottom)};
}

}  // namespace

std::vector<Region> tiles_of(const Region& region, int most_side) {
  std::vector<Region> tiles;
  for (const auto& [top, bottom] : spans_of(region.top, region.bottom, most_side)) {
    for (const auto& [left, right] : spans_of(region.left, region.right, most_side)) {
      tiles.push_back({left, top, right, bottom});
    }
  }
  return tiles;
}

Region region_around(const WordBox& box, float along, float across, const Region& image) {
  const Quad quad = corners_of({box.x, box.y, box.width + 2 * along, box.height + 2 * across, box.angle_rad});
  const auto within = [](float position, int size) {
    return static_cast<int>(std::clamp(position, 0.0f, static_cast<float>(size - 1)));
  };
  const auto first = [&](const float(&positions)[4], int size) {
    return within(least_of(positions), size) / kFotsSideMultiple * kFotsSideMultiple;
  };
  const auto end = [&](const float(&positions)[4], int size) {
    return std::min(round_up(within(most_of(positions), size) + 1, kFotsSideMultiple), size);
  };
  return {first(quad.x, image.right), first(quad.y, image.bottom), end(quad.x, image.right), end(quad.y, image.bottom)};
}

std::vector<Region> joined(std::span<const Region> regions) {
  constexpr int64_t kWorthAPass = 128 * 128;
  std::vector<Region> result;
  for (Region region : regions) {
    const auto is_near = [&](const Region& other) {
      return hull(region, other).area() <= region.area() + other.area() + kWorthAPass;
    };
    for (auto other = result.end(); (other = std::find_if(result.begin(), result.end(), is_near)) != result.end();) {
      region = hull(region, *other);
      result.erase(other);
    }
    result.push_back(region);
  }
  return result;
}

bool is_cut(const WordBox& box, const Region& window, const Region& image) {
  const Quad quad = corners_of(box);
  const auto reaches_edge = [&](const float(&positions)[4], int first, int end, int size) {
    return (first > 0 && least_of(positions) - box.height < static_cast<float>(first)) ||
           (end < size && most_of(positions) + box.height > static_cast<float>(end));
  };
  return reaches_edge(quad.x, window.left, window.right, image.right) ||
         reaches_edge(quad.y, window.top, window.bottom, image.bottom);
}

}  // namespace ws
