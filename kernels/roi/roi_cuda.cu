#include "kernels/roi/bin_blocks.cuh"

namespace ws::cuda {
namespace {

// NaN never wins.
template <int kWidth>
__device__ __forceinline__ void keep_larger(Values<kWidth>& best, const Values<kWidth>& values, float scale = 1.0f) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) best.at[i] = greater(best.at[i], values.at[i] * scale);
}

template <int kWidth, bool kMax, class T>
__device__ __forceinline__ Values<kWidth> reduce_bin(const RoiProblem& problem, const RoiBin& bin, const T* plane) {
  Values<kWidth> result;
#pragma unroll
  for (float& value : result.at) value = kMax && !bin.empty() ? -FLT_MAX : 0.0f;
  if (reads_whole_pixels(problem.params.op)) {
    const Rectangle pixels = bin.pixels();
    for (int y = pixels.top; y < pixels.bottom; ++y) {
#pragma unroll 4
      for (int x = pixels.left; x < pixels.right; ++x) {
        const auto values = load<kWidth>(plane + pixel_start(problem.map, y, x));
        kMax ? keep_larger(result, values) : add_scaled(result, values);
      }
    }
  } else {
    const bool by_corner = kMax && problem.params.op == RoiOp::align_max_corner;
    const bool missed = for_each_sample(problem, bin, [&](const RoiSample& sample) {
      Values<kWidth> sum{};
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const auto values = load<kWidth>(plane + corner_start(problem.map, sample, corner));
        add_scaled(kMax ? sum : result, values, sample.weight(corner));
        if (by_corner) keep_larger(result, values, sample.weight(corner));
      }
      if (kMax && !by_corner) keep_larger(result, sum);
    });
    if (kMax && missed) keep_larger(result, Values<kWidth>{});
  }
#pragma unroll
  for (float& value : result.at) value *= kMax ? 1.0f : bin.mean_factor();
  return result;
}

// A thread owns kWidth channels of a bin at a time; bin_blocks.cuh has the rest.
template <class T, int kWidth, bool kMax>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks)
    pool_bins(const RoiProblem problem, const BinBlocks blocks, const RoiResults results, int32_t* overflow) {
  for_each_piece(problem, blocks, results.widths, [&](const RoiBin& bin, int64_t start, int piece) {
    const T* plane = static_cast<const T*>(problem.planes) + bin.start + piece * kWidth;
    store_result(reduce_bin<kWidth, kMax>(problem, bin, plane), Activation::identity, overflow,
                 static_cast<T*>(results.values) + start + piece * kWidth);
  });
}

}  // namespace

void roi_forward(const Queue& queue, const RoiProblem& problem, const RoiResults& results) {
  const bool maximum = is_max_pool(problem.params.op) || is_max_align(problem.params.op);
  with_widest_access(problem.dtype, problem.class_channels(), {problem.planes, results.values},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       const BinBlocks blocks(problem, kWidth);
                       launch(queue, blocks.shape(), maximum ? pool_bins<T, kWidth, true> : pool_bins<T, kWidth, false>,
                              problem, blocks, results, queue.overflow);
                     });
}

}  // namespace ws::cuda
