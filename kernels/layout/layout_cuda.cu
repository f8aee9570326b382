#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/layout/layout.h"

namespace ws::cuda {
namespace {

constexpr int kTile = 32;
constexpr int kTileStride = kTile + 1;  // Puts a column's values in 32 different banks.

// A block owns one 32 x 32 tile, which it reads by rows and writes by columns.
template <class In, class Out>
__global__ void transpose_tiles(const TransposeProblem problem) {
  auto* tile = reinterpret_cast<float*>(shared_memory());
  const int64_t across = ceil_div(problem.columns, kTile), down = ceil_div(problem.rows, kTile);
  const int64_t start = block_in_grid() / (across * down) * problem.rows * problem.columns;
  const int64_t row = block_in_grid() / across % down * kTile, column = block_in_grid() % across * kTile;
  const int lane = lane_in_warp();
  for (int i = thread_in_block() / kWarpSize; i < kTile; i += kBlockThreads / kWarpSize) {
    if (row + i >= problem.rows || column + lane >= problem.columns) continue;
    tile[i * kTileStride + lane] =
        widen(static_cast<const In*>(problem.input)[start + (row + i) * problem.columns + column + lane]);
  }
  __syncthreads();
  for (int i = thread_in_block() / kWarpSize; i < kTile; i += kBlockThreads / kWarpSize) {
    if (row + lane >= problem.rows || column + i >= problem.columns) continue;
    store_result(Values<1>{{tile[lane * kTileStride + i]}}, Activation::identity, problem.overflow,
                 static_cast<Out*>(problem.output) + start + (column + i) * problem.rows + row + lane);
  }
}

// For a few rows, such as an image's colours, which would leave most of a tile empty. A thread owns one output.
template <class In, class Out>
__global__ void interleave(const TransposeProblem problem) {
  const int64_t index = thread_in_grid(), matrix = problem.rows * problem.columns;
  if (index >= problem.batch * matrix) return;
  const int64_t within = index % matrix;
  const int64_t source = index - within + within % problem.rows * problem.columns + within / problem.rows;
  store_result(load<1>(static_cast<const In*>(problem.input) + source), Activation::identity, problem.overflow,
               static_cast<Out*>(problem.output) + index);
}

}  // namespace

void transpose(const Queue& queue, const TransposeProblem& problem) {
  with_float_type(problem.input_dtype, [&]<class In>(In) {
    with_float_type(problem.output_dtype, [&]<class Out>(Out) {
      if (problem.rows <= 8) {
        return launch(queue, thread_per_item(problem.batch * problem.rows * problem.columns), interleave<In, Out>,
                      problem);
      }
      const int64_t tiles = problem.batch * ceil_div(problem.rows, kTile) * ceil_div(problem.columns, kTile);
      launch(queue, {tiles, kBlockThreads, sizeof(float) * kTile * kTileStride}, transpose_tiles<In, Out>, problem);
    });
  });
}

}  // namespace ws::cuda
