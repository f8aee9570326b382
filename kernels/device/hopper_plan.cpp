#include "kernels/device/hopper_plan.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/device/registers.h"

namespace ws::cuda {
namespace {

constexpr int kMaxSplits = 16;
constexpr int kMaxResidentSums = 128 * 256;  // Of all the blocks on one multiprocessor.

constexpr bool fit_scratch(std::span<const HopperTile> tiles) {
  return std::all_of(tiles.begin(), tiles.end(), [](const HopperTile& tile) {
    return tile.rows * tile.columns * tile.resident <= kMaxResidentSums;
  });
}
static_assert(fit_scratch(kCopiedTiles) && fit_scratch(kLoadedTiles) && fit_scratch(kSampledTiles));

// Here and below, the constants are estimates from the H100's data sheet, not yet measurements.
double step_clocks(const HopperTile& tile) {
  constexpr double kOutputsPerClock = 32, kClocksPerLoadedRow = 3, kClocksPerSampledRow = 4;
  const double multiply = tile.rows * tile.columns / kOutputsPerClock;
  if (tile.feed != Feed::sampled) return std::max(multiply, kClocksPerLoadedRow * (tile.rows + tile.columns));
  // Corners, each warpgroup's reading of the weights and their refill all go through the one pipe of L1.
  const int weight_passes = tile.rows / kWarpgroupRows + 1;
  return std::max(multiply, kClocksPerSampledRow * tile.rows + weight_passes * tile.columns);
}

double estimated_clocks(const HopperTile& tile, const Schedule& schedule, int multiprocessors) {
  constexpr double kStoredPerClock = 12, kTileLatency = 800, kSecondKernel = 4000, kSharedSumsPerClock = 400;
  const double outputs = tile.rows * tile.columns, step = step_clocks(tile);
  const double store = (outputs / kStoredPerClock + kTileLatency) / tile.resident;
  const double whole = ceil_div(schedule.whole_tiles, multiprocessors) * (schedule.steps * step + store);
  if (schedule.shared_tiles == 0) return whole;
  const int run = ceil_div(schedule.shared_tiles * schedule.steps, schedule.sharing_blocks);
  return whole + ceil_div(schedule.sharing_blocks, multiprocessors) * (run * step + store) + kSecondKernel +
         (schedule.sharing_blocks + schedule.shared_tiles) * outputs / kSharedSumsPerClock;
}

}  // namespace

std::span<const HopperTile> hopper_tiles(Feed feed) {
  if (feed == Feed::copied) return kCopiedTiles;
  return feed == Feed::loaded ? std::span<const HopperTile>(kLoadedTiles) : kSampledTiles;
}

Schedule divide_work(int tiles, int steps, int most_blocks, int splits) {
  const int left_over = tiles % most_blocks;
  const int sharing = std::min(most_blocks, left_over * std::min(splits, steps));
  const bool countable = int64_t{left_over} * steps * (sharing + 1) <= std::numeric_limits<int>::max();
  if (sharing <= left_over || !countable) return {std::min(tiles, most_blocks), steps, tiles, 0, 0};
  return {tiles > left_over ? most_blocks : sharing, steps, tiles - left_over, left_over, sharing};
}

HopperPlan choose_hopper_plan(std::span<const HopperTile> candidates, const Product& product, const Device& device,
                              const TileOverride& forced) {
  const int count = static_cast<int>(candidates.size()), steps = step_count(product.dtype, product.depth);
  require(forced.hopper_tile < count, "Hopper tile is {}, expected fewer than {}", forced.hopper_tile, count);
  HopperPlan best{};
  double best_clocks = std::numeric_limits<double>::infinity();
  for (int index = 0; index < count; ++index) {
    if (forced.hopper_tile >= 0 && index != forced.hopper_tile) continue;
    const HopperTile& tile = candidates[index];
    const TileGrid grid{tile.rows, tile.columns, ceil_div(product.columns, tile.columns), product.groups};
    const int tiles = ceil_div(product.rows, tile.rows) * grid.groups * grid.column_tiles;
    for (int splits = 1; splits <= kMaxSplits; ++splits) {
      if (forced.splits > 0 && splits != std::min(forced.splits, kMaxSplits)) continue;
      const Schedule schedule = divide_work(tiles, steps, device.workers * tile.resident, splits);
      const double clocks = estimated_clocks(tile, schedule, device.workers);
      if (clocks < best_clocks) best = {index, grid, schedule}, best_clocks = clocks;
    }
  }
  return best;
}

// There are fewer shared tiles than blocks, and so fewer slots than twice the blocks.
size_t hopper_scratch_bytes(const Device& device) { return 2 * sizeof(float) * kMaxResidentSums * device.workers; }

bool is_chunk_aligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % kChunkBytes == 0; }

bool takes_hopper_path(const Device& device, const Product& product, bool operands_suit, const TileOverride& forced) {
  const Epilogue& epilogue = product.epilogue;
  const bool suits = device.hopper && operands_suit && product.dtype != DType::f32 &&
                     product.columns % kChunkElements<Half> == 0 && epilogue.row_stride % kChunkElements<Half> == 0 &&
                     is_chunk_aligned(epilogue.output) && is_chunk_aligned(epilogue.residual) &&
                     is_chunk_aligned(epilogue.bias);
  require(suits || forced.hopper_tile < 0, "Hopper tile is {}, but this call cannot take that path",
          forced.hopper_tile);
  return suits && forced.tile < 0;
}

Feed dense_feed(const Window& window, int channels, int groups) {
  constexpr int kMaxCorner = 127, kMaxStride = 8;
  const auto fits = [](const WindowAxis& axis) {
    return axis.stride <= kMaxStride && std::max({axis.pad_before, axis.pad_after, axis.reach()}) <= kMaxCorner;
  };
  // A step that hangs over the last channel of all gets zeros.
  const bool whole_steps = channels / groups % kStepElements == 0 || (window.taps() == 1 && groups == 1);
  return whole_steps && fits(window.y) && fits(window.x) ? Feed::copied : Feed::loaded;
}

bool suits_sampled_tiles(DType dtype, const Weights& weights) {
  return dtype != DType::f32 && weights.channels % kStepElements == 0 && weights.taps <= kMaxSampledTaps;
}

Buffer pack_sampled_rows(const Device& device, DType dtype, const Weights& weights) {
  const int64_t rows = int64_t{weights.groups} * weights.columns;
  std::vector<float> ordered(rows * weights.depth());
  const float* source = weights.data;
  for (int64_t row = 0; row < rows; ++row) {
    for (int channel = 0; channel < weights.channels; ++channel) {
      // Lane q of a quad supplies the pairs q, q + 4, q + 8 and q + 12 of each half step.
      const int lane = channel / 8 % 4, pair = channel / 2 % 4;
      const int place = channel % kStepElements / 32 * 32 + pair * 8 + lane * 2 + channel % 2;
      for (int64_t tap = 0; tap < weights.taps; ++tap) {
        const int64_t step = int64_t{channel / kStepElements} * weights.taps + tap;
        ordered[row * weights.depth() + step * kStepElements + place] = *source++;
      }
    }
  }
  return pack_rows(device, dtype, {ordered.data(), weights.groups, weights.columns, weights.depth(), 1});
}

}  // namespace ws::cuda
