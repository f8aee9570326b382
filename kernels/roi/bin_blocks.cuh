// How the forward kernel and the atomic backward kernel share out their work. An item is one class of one bin, and is
// cut into pieces of a few channels. A block owns a run of items: first a thread works out each item's bin, once, and
// then the threads take the pieces in turn, so that a warp reads neighbouring channels of the same pixels.
#pragma once

#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/roi/geometry.h"

namespace ws::cuda {

// Asked for in the launch bounds. Left to itself, the compiler aims higher and spills.
inline constexpr int kResidentBlocks = 3;

struct BinBlocks {
  int64_t items;
  int pieces, block_items;

  BinBlocks(const RoiProblem& problem, int piece_channels)
      : items(int64_t{problem.roi_count} * problem.bins() * problem.classes),
        pieces(ceil_div(problem.class_channels(), piece_channels)),
        // About four pieces a thread: few enough that a thousand RoIs still fill a large GPU.
        block_items(std::clamp(4 * kBlockThreads / pieces, 1, kBlockThreads)) {}

  LaunchShape shape() const { return {ceil_div(items, block_items), kBlockThreads, sizeof(RoiBin) * block_items}; }
};

// Calls body(bin, start, piece), where `start` is the item's first element in a channels-last result.
template <class Body>
__device__ __forceinline__ void for_each_piece(const RoiProblem& problem, const BinBlocks& blocks, int64_t* widths,
                                               const Body& body) {
  auto* bins = reinterpret_cast<RoiBin*>(shared_memory());
  const int64_t first = int64_t{block_in_grid()} * blocks.block_items;
  const int count = static_cast<int>(lesser<int64_t>(blocks.block_items, blocks.items - first));
  if (thread_in_block() < count) {
    const int64_t item = first + thread_in_block(), cell = item / problem.classes, roi = cell / problem.bins();
    const int index = static_cast<int>(cell - roi * problem.bins()), width = problem.params.width;
    const RoiFrame frame = roi_frame(problem, roi);
    bins[thread_in_block()] =
        roi_bin(problem, frame, roi, index / width, index % width, static_cast<int>(item - cell * problem.classes));
    if (widths && index == 0) widths[roi] = frame.x.bins;
  }
  __syncthreads();
  for (int i = thread_in_block(); i < count * blocks.pieces; i += kBlockThreads) {
    const int item = i / blocks.pieces;
    const RoiBin bin = bins[item];
    body(bin, (first + item) * problem.class_channels(), i - item * blocks.pieces);
  }
}

}  // namespace ws::cuda
