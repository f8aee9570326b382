#include "kernels/device/tile_plan.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/core/arithmetic.h"
#include "kernels/cpu/parallel.h"
#include "kernels/device/hopper_plan.h"

namespace ws::cuda {
namespace {

constexpr int kMaxSplits = 16;

// Splitting pays only while the output is too small to give every multiprocessor a tile.
size_t split_scratch_bytes(const Device& device) { return size_t{128} * 128 * sizeof(float) * device.workers; }

// Clocks on one multiprocessor. The constants are estimates from the H100's data sheet, not yet measurements.
double estimated_clocks(const Tile& tile, int splits, const Product& product, const Device& device, int gather_cost) {
  constexpr double kClocksPerOutput = 1.0 / 20, kClocksPerLoadedRow = 3, kStepLatency = 150;
  constexpr double kBlockOverheadSteps = 4, kSecondKernel = 4000;
  const int64_t blocks =
      int64_t{product.groups} * ceil_div(product.rows, tile.rows) * ceil_div(product.columns, tile.columns) * splits;
  const double multiply = kClocksPerOutput * tile.rows * tile.columns * (product.dtype == DType::f32 ? 3 : 1);
  const double step = std::max(multiply, kClocksPerLoadedRow * (tile.rows * gather_cost + tile.columns));
  const double steps = ceil_div(step_count(product.dtype, product.depth), splits) + kBlockOverheadSteps;
  return (static_cast<double>(ceil_div(blocks, device.workers)) * step + kStepLatency) * steps +
         (splits > 1 ? kSecondKernel : 0);
}

}  // namespace

int step_count(DType dtype, int depth) { return ceil_div(depth, kStepBytes / size_of(dtype)); }

size_t tile_scratch_bytes(const Device& device) {
  return device.hopper ? hopper_scratch_bytes(device) : split_scratch_bytes(device);
}

TilePlan choose_plan(std::span<const Tile> candidates, const Product& product, const Device& device, int gather_cost,
                     const TileOverride& forced) {
  const int tiles = static_cast<int>(candidates.size());
  require(forced.tile < tiles, "tile is {}, expected fewer than {}", forced.tile, tiles);
  const size_t split_bytes = sizeof(float) * product.rows * product.groups * product.columns;
  const int most_splits = static_cast<int>(std::clamp<size_t>(
      split_scratch_bytes(device) / split_bytes, 1, std::min(kMaxSplits, step_count(product.dtype, product.depth))));
  TilePlan best{};
  double best_clocks = std::numeric_limits<double>::infinity();
  for (int tile = 0; tile < tiles; ++tile) {
    if (forced.tile >= 0 && tile != forced.tile) continue;
    for (int splits = 1; splits <= most_splits; ++splits) {
      if (forced.splits > 0 && splits != std::min(forced.splits, most_splits)) continue;
      const double clocks = estimated_clocks(candidates[tile], splits, product, device, gather_cost);
      if (clocks < best_clocks) best = {tile, splits}, best_clocks = clocks;
    }
  }
  return best;
}

Buffer pack_rows(const Device& device, DType dtype, const Weights& weights) {
  return with_float_type(dtype, [&]<class T>(T) {
    constexpr int64_t kStep = kStepBytes / sizeof(T);
    const int64_t rows = int64_t{weights.groups} * weights.columns;
    std::vector<T> packed((step_count(dtype, weights.depth()) * rows + kMaxTileColumns) * kStep);
    cpu::parallel_ranges(cpu::default_threads(), rows, weights.depth(), [&](int64_t first, int64_t end) {
      const float* source = weights.data + first * weights.depth();
      for (int64_t row = first; row < end; ++row) {
        for (int channel = 0; channel < weights.channels; ++channel) {
          for (int64_t tap = 0; tap < weights.taps; ++tap) {
            const int64_t depth = tap * weights.channels + channel;
            packed[(depth / kStep * rows + row) * kStep + depth % kStep] = from_float<T>(*source++);
          }
        }
      }
    });
    return Buffer::upload(device, packed.data(), packed.size() * sizeof(T));
  });
}

}  // namespace ws::cuda
