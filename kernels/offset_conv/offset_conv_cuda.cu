// A tile runs the main loop of deformable convolution twice: on the undeformed windows, which gives each warp the
// offsets and mask of its own pixels, and then on the samples. The first pass also brings the input into L1.
#include "kernels/deform_conv/sampled_product.cuh"
#include "kernels/offset_conv/offset_conv.h"

namespace ws::cuda {
namespace {

static_assert(3 * kMaxSampledTaps <= kPredictedColumns);

struct OffsetProblem {
  TensorMap weights;
  ConvProblem conv;
  const float* bias;
  bool masked;
};

// One warp's offsets and mask, in shared memory.
struct Predictions {
  float at[kWarpRows][kPredictedColumns + 1];  // The odd length spreads a column over the banks.
};

template <class T, class Shape>
__global__ void __launch_bounds__(Shape::kMathThreads, 1)
    hopper_offset_conv(const __grid_constant__ HopperLaunch launch, const __grid_constant__ OffsetProblem problem) {
  if constexpr (kCompilesForHopper<T>) {
    using Sampled = SampledProduct<T, Shape>;
    const ConvProblem& conv = problem.conv;
    const int taps = conv.window.taps(), warp = warp_in_block();
    Predictions& predictions = reinterpret_cast<Predictions*>(swizzled_memory() + Sampled::kSharedBytes)[warp];
    const float* mine = predictions.at[lane_in_warp() % kWarpRows];
    const DeformProblem deform{conv, mine, problem.masked ? mine + 2 * taps : nullptr, 1, true};
    Sampled product(launch, conv);
    // The offsets are those of one row, so that row's number is 0.
    const auto fill_table = [&](int first_row, const auto& read) {
      product.fill_table(first_row, [&](int, const Pixel& pixel, int tap) {
        return deformed_sample(deform, 0, pixel, deform_tap(conv.window, tap, 0), read);
      });
    };
    for_each_share(launch, [&](const TileShare& share) {
      const WeightSteps predicting{&problem.weights,     0, kPredictedColumns, kPredictedColumns * kStepBytes, 0,
                                   launch.schedule.steps};
      product.prefetch(predicting);
      fill_table(share.first_row, [](const void*, int64_t) { return 0.0f; });
      WarpgroupTile<T, kPredictedColumns> predicted;
      product.template multiply<1>(predicted, predicting, 0);

      const WeightSteps steps = weight_steps(launch, share, share.first_step, share.end_step);
      product.prefetch(steps);
      predicted.for_each_sum([&](int row, int column, float sum) {
        predictions.at[row][column] =
            activate(sum + problem.bias[column], column < 2 * taps ? Activation::identity : Activation::sigmoid);
      });
      fill_table(share.first_row, [](const void* values, int64_t i) { return static_cast<const float*>(values)[i]; });
      WarpgroupTile<T, Shape::kColumns> tile;
      product.template multiply<4>(tile, steps, 0);
      tile.write(launch, share, warp);
    });
  } else {
    __trap();
  }
}

}  // namespace

void offset_conv(const Queue& queue, const ConvProblem& conv, const Filter& both, bool masked,
                 const TileOverride& forced) {
  // Every block that shares a tile computes its offsets again, which the plan's estimate does not know.
  const HopperPlan plan =
      choose_hopper_plan(kOffsetTiles, conv.product, queue.device, {-1, greater(forced.splits, 1), forced.hopper_tile});
  const OffsetProblem problem{
      row_map(both.sampled.data(), int64_t{plan.schedule.steps} * kPredictedColumns, kPredictedColumns), conv,
      both.bias.as<float>(), masked};
  with_16_bit_type(conv.product.dtype, [&]<class T>(T) {
    with_hopper_shape<kOffsetTiles>(plan.tile, [&]<class Shape>(Shape) {
      launch_on_hopper(queue, plan, conv.product, conv.sampled_weights, Shape::kMathThreads,
                       SampledProduct<T, Shape>::kSharedBytes + Shape::kMathWarps * sizeof(Predictions),
                       hopper_offset_conv<T, Shape>, problem);
    });
  });
}

}  // namespace ws::cuda
