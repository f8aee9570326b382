#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/ps_vote/ps_vote.h"

namespace ws::cuda {
namespace {

constexpr int kWarps = 7;  // The usual 49 bins leave no warp idle.
constexpr int kThreads = kWarps * kWarpSize;

// The means of two channels over a bin that is moved by `shift`.
template <class T>
__device__ __forceinline__ Point pool_pair(const RoiProblem& regions, const RoiFrame& frame, int bin, Point shift,
                                           const T* first, const T* second) {
  const RoiParams& params = regions.params;
  const RoiBin place{sample_axis(params, frame.y, bin / params.width, shift.y),
                     sample_axis(params, frame.x, bin % params.width, shift.x)};
  Point sums{};
  for_each_sample(regions, place, [&](const RoiSample& sample) {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t start = corner_start(regions.map, sample, corner);
      sums.y += sample.weight(corner) * widen(first[start]);
      sums.x += sample.weight(corner) * widen(second[start]);
    }
  });
  return {sums.y * place.mean_factor(), sums.x * place.mean_factor()};
}

// A block owns 32 values of a RoI, a lane one of them, and a warp every seventh bin. Neighbouring lanes read
// neighbouring channels, so a warp's load is one or two sectors for each pixel that its classes have moved to.
template <class T>
__global__ void __launch_bounds__(kThreads, 2) vote(VoteProblem problem, int blocks_per_roi) {
  problem.regions.params.op = RoiOp::deform_ps_pool;  // As it is already; known here, it drops the other operators.
  const VoteParams& params = problem.params;
  const int roi = block_in_grid() / blocks_per_roi;
  const int value = block_in_grid() % blocks_per_roi * kWarpSize + lane_in_warp(), warp = thread_in_block() / kWarpSize;
  const RoiFrame frame = roi_frame(problem.regions, roi);
  float sum = 0;
  for (int bin = warp; value < params.values() && frame.y.bins > 0 && bin < problem.regions.bins(); bin += kWarps) {
    const T* block = static_cast<const T*>(problem.regions.planes) + frame.image * problem.regions.plane_elements() +
                     int64_t{bin} * params.block_channels();
    Point shift{};
    if (params.deformable) {
      const Point offset = pool_pair(problem.regions, frame, bin, {}, block + params.dy_channel(value),
                                     block + params.dx_channel(value));
      shift = {rounded_product(offset_unit(problem.regions.params, frame.y), offset.y),
               rounded_product(offset_unit(problem.regions.params, frame.x), offset.x)};
    }
    sum += pool_pair(problem.regions, frame, bin, shift, block + value, block + value).y;
  }
  auto* sums = reinterpret_cast<float*>(shared_memory());
  sums[thread_in_block()] = sum;
  __syncthreads();
  if (warp > 0 || value >= params.values()) return;
  for (int other = 1; other < kWarps; ++other) sum += sums[other * kWarpSize + lane_in_warp()];
  problem.store_vote(roi, value, sum);
}

}  // namespace

void ps_vote(const Queue& queue, const VoteProblem& problem) {
  const int blocks_per_roi = ceil_div(problem.params.values(), kWarpSize);
  with_float_type(problem.regions.dtype, [&]<class T>(T) {
    launch(queue, {int64_t{problem.regions.roi_count} * blocks_per_roi, kThreads, sizeof(float) * kThreads}, vote<T>,
           problem, blocks_per_roi);
  });
}

}  // namespace ws::cuda
