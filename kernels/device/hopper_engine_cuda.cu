#include "kernels/device/hopper_engine.cuh"

namespace ws::cuda {
namespace {

constexpr int kWidth = kChunkElements<Half>;

// A thread owns kWidth adjacent outputs of a shared tile.
template <class T>
__global__ void add_shares(const Product product, const TileGrid grid, const Schedule schedule, const float* sums) {
  const int tile_size = grid.tile_rows * grid.tile_columns, first = static_cast<int>(thread_in_grid()) * kWidth;
  const int shared_tile = first / tile_size, place = first % tile_size, tile = schedule.whole_tiles + shared_tile;
  const int row = grid.first_row(tile) + place / grid.tile_columns;
  const int column = grid.first_column(tile) + place % grid.tile_columns;
  if (shared_tile >= schedule.shared_tiles || row >= product.rows || column >= product.columns) return;
  const int last_block = schedule.block_of((shared_tile + 1) * schedule.steps - 1);
  Values<kWidth> total{};
  for (int block = schedule.block_of(shared_tile * schedule.steps); block <= last_block; ++block) {
    add_scaled(total, load<kWidth>(sums + Schedule::slot(block, shared_tile) * tile_size + place));
  }
  finish<T>(product.epilogue, total, row, grid.group(tile) * product.columns + column);
}

}  // namespace

HopperLaunch hopper_launch(const Queue& queue, const HopperPlan& plan, const Product& product, const void* weights) {
  if (plan.schedule.shared_tiles > 0) require_scratch(queue, hopper_scratch_bytes(queue.device));
  const int64_t rows = int64_t{plan.schedule.steps} * product.groups * product.columns;
  return {row_map(weights, rows + kMaxTileColumns, plan.grid.tile_columns),
          product,
          plan.grid,
          plan.schedule,
          reinterpret_cast<float*>(queue.scratch.data()),
          static_cast<const std::byte*>(weights) + rows * kStepBytes};
}

void finish_shared_tiles(const Queue& queue, const HopperLaunch& arguments) {
  const TileGrid& grid = arguments.grid;
  const int sums = arguments.schedule.shared_tiles * grid.tile_rows * grid.tile_columns;
  with_16_bit_type(arguments.product.dtype, [&]<class T>(T) {
    launch(queue, thread_per_item(sums / kWidth), add_shares<T>, arguments.product, grid, arguments.schedule,
           arguments.shared_sums);
  });
}

}  // namespace ws::cuda
