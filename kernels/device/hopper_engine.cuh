// The Hopper path of the CUDA tile engine, for operands that pass through shared memory. A block's first warpgroup
// fills a ring of stages, running ahead into the next tile; each of the others multiplies 64 rows and stores them.
#pragma once

#include "kernels/device/hopper_stage.cuh"
#include "kernels/device/tile_engine.cuh"

namespace ws::cuda {

template <const auto& kTiles, size_t kIndex>
struct HopperShape {
  static constexpr HopperTile kTile = kTiles[kIndex];
  static constexpr int kRows = kTile.rows, kColumns = kTile.columns, kStages = kTile.stages, kResident = kTile.resident;
  static constexpr int kMathWarps = kRows / kWarpRows, kMathThreads = kMathWarps * kWarpSize;
  static constexpr int kLeftBytes = kTile.feed == Feed::sampled ? 0 : kRows * kStepBytes;
  using Ring = StageRing<kStages, kLeftBytes + kColumns * kStepBytes>;
  // A multiprocessor has 228 KB, and keeps one for each block.
  static_assert(kResident * (Ring::kBytes + 1024) <= 228 << 10 && kRows % kWarpgroupRows == 0);
};

// One thread drives the copy engine:
//
//   Copier<T>(problem, group, first_row)
//   copy(step, left, barrier)   start the copy of a step's whole left operand
template <template <class> class Copier>
struct CopierFeed {
  static constexpr int kArrivals = 1;

  template <class T, class Shape, class Problem>
  __device__ __forceinline__ static void run(const HopperLaunch& launch, const Problem& problem) {
    if (thread_in_block() != 0) return;
    typename Shape::Ring ring;
    for_each_share(launch, [&](const TileShare& share) {
      const Copier<T> copier(problem, share.group, share.first_row);
      const WeightSteps weights = weight_steps(launch, share, share.first_step, share.end_step);
#pragma unroll 1
      for (int step = weights.first; step < weights.end; ++step, ring.advance()) {
        ring.wait_until_empty();
        arrive_expecting(ring.full(), Shape::kLeftBytes + weights.box_bytes);
        copier.copy(step, ring.stage(), ring.full());
        weights.copy(step, ring.stage() + Shape::kLeftBytes, ring.full());
      }
    });
  }
};

// The whole warpgroup runs a loader of the sm_80 path, and reports each step once its copies have landed.
template <template <class, class> class Loader>
struct LoaderFeed {
  static constexpr int kArrivals = kWarpgroupThreads + 1;

  template <class T, class Shape, class Problem>
  __device__ __forceinline__ static void run(const HopperLaunch& launch, const Problem& problem) {
    // A stage is released only once the next one has been reported, so more steps in flight would deadlock.
    constexpr int kInFlight = Shape::kStages - 3;
    typename Shape::Ring ring, oldest;
    int unreported = 0;
    const auto report_oldest = [&] {
      fence_async_proxy();
      arrive(oldest.full());
      oldest.advance();
    };
    for_each_share(launch, [&](const TileShare& share) {
      Loader<T, ThreadChunks<Shape::kRows, kWarpgroupThreads>> loader(problem, share.group, share.first_row);
      const WeightSteps weights = weight_steps(launch, share, share.first_step, share.end_step);
#pragma unroll 1
      for (int step = weights.first; step < weights.end; ++step, ring.advance()) {
        ring.wait_until_empty();
        if (thread_in_block() == 0) {
          arrive_expecting(ring.full(), weights.box_bytes);
          weights.copy(step, ring.stage() + Shape::kLeftBytes, ring.full());
        }
        loader.begin(step, ring.stage());
        loader.end(ring.stage());
        commit_copies();
        wait_copies<kInFlight>();
        if (unreported == kInFlight) {
          report_oldest();
        } else {
          ++unreported;
        }
      }
    });
    wait_copies<0>();
    for (; unreported > 0; --unreported) report_oldest();
  }
};

template <class T, class Shape, class Filler, class Problem>
__global__ void __launch_bounds__(kWarpgroupThreads + Shape::kMathThreads, Shape::kResident)
    hopper_product(const __grid_constant__ HopperLaunch launch, const __grid_constant__ Problem problem) {
  if constexpr (kCompilesForHopper<T>) {
    using Ring = typename Shape::Ring;
    Ring::set_up(Filler::kArrivals, Shape::kMathWarps);
    const int warp = warp_in_block() - kWarpgroupThreads / kWarpSize;
    if (warp < 0) return Filler::template run<T, Shape>(launch, problem);
    Ring ring;
    for_each_share(launch, [&](const TileShare& share) {
      WarpgroupTile<T, Shape::kColumns> tile;
      Ring previous;
#pragma unroll 1
      for (int step = share.first_step; step < share.end_step; ++step) {
        ring.wait_until_full();
        tile.start(ring.stage() + warp / 4 * kWarpgroupRows * kStepBytes, ring.stage() + Shape::kLeftBytes);
        wait_products<1>();
        if (step > share.first_step) previous.release();
        previous = ring;
        ring.advance();
      }
      tile.wait();
      previous.release();
      tile.write(launch, share, warp);
    });
  } else {
    __trap();
  }
}

template <class Body>
void with_16_bit_type(DType dtype, const Body& body) {
  dtype == DType::f16 ? body(Half{}) : body(BFloat16{});
}

// Calls body(HopperShape) for the tile of this index.
template <const auto& kTiles, size_t kIndex = 0, class Body>
void with_hopper_shape(int tile, const Body& body) {
  if constexpr (kIndex + 1 < kTiles.size()) {
    if (tile != kIndex) return with_hopper_shape<kTiles, kIndex + 1>(tile, body);
  }
  body(HopperShape<kTiles, kIndex>{});
}

HopperLaunch hopper_launch(const Queue& queue, const HopperPlan& plan, const Product& product, const void* weights);
// Adds the sums of the shared tiles in order, and applies the epilogue.
void finish_shared_tiles(const Queue& queue, const HopperLaunch& launch);

template <class Problem>
void launch_on_hopper(const Queue& queue, const HopperPlan& plan, const Product& product, const void* weights,
                      int threads, size_t shared_bytes, void (*kernel)(HopperLaunch, Problem), const Problem& problem) {
  const HopperLaunch arguments = hopper_launch(queue, plan, product, weights);
  launch(queue, {plan.schedule.blocks, threads, shared_bytes}, kernel, arguments, problem);
  if (plan.schedule.shared_tiles > 0) finish_shared_tiles(queue, arguments);
}

template <class T, const auto& kTiles, class Filler, class Problem>
void multiply_on_hopper(const Queue& queue, const HopperPlan& plan, const Product& product, const Problem& problem) {
  with_hopper_shape<kTiles>(plan.tile, [&]<class Shape>(Shape) {
    launch_on_hopper(queue, plan, product, product.packed_weights, kWarpgroupThreads + Shape::kMathThreads,
                     Shape::Ring::kBytes, hopper_product<T, Shape, Filler, Problem>, problem);
  });
}

}  // namespace ws::cuda
