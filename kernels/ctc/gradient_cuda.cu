#include "kernels/ctc/loss.h"
#include "kernels/ctc/softmax.cuh"

namespace ws::cuda {
namespace {

constexpr int kPartClasses = 1024;
constexpr float kShareUnit = 0x1p-30f;

// A warp owns up to kPartClasses of one frame. The shares of a repeated label are added in shared memory as integers,
// so their order does not matter, and each element of the gradient is written once.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    write_gradient(const CtcGradientProblem problem, int parts, int part_classes) {
  const CtcFrames& input = problem.batch.input;
  const WarpFrame at = frame_of_warp(input, parts);
  if (at.sample >= input.batch) return;
  const int first = at.part * part_classes, classes = lesser(part_classes, input.classes - first),
            lane = lane_in_warp();
  const int64_t offset = input.offset(at.sample, at.frame) + first;
  T* gradient = static_cast<T*>(problem.gradient) + offset;
  const float* row = problem.occupancy + at.row * problem.batch.occupancy_width();
  const Normalizer normalizer{row[kShiftColumn], row[kLogSumColumn]};
  if (normalizer.log_sum == INFINITY) {
    for (int c = lane * kWidth; c < classes; c += kWarpSize * kWidth) store(Values<kWidth>{}, gradient + c);
    return;
  }

  // Floats in name only, so that they move in chunks: they hold the integers' bits.
  float* shares = reinterpret_cast<float*>(shared_memory()) + int64_t{thread_in_block() / kWarpSize} * part_classes;
  for (int c = lane * kWidth; c < classes; c += kWarpSize * kWidth) store(Values<kWidth>{}, shares + c);
  __syncwarp();
  const CtcSample sample = problem.batch.samples[at.sample];
  static_assert(kBlankColumn == kFirstLabelColumn - 1);
  for (int l = lane - 1; l < sample.label_count; l += kWarpSize) {
    const int64_t c = (l < 0 ? input.params.blank : sample.labels[l]) - first;
    if (c < 0 || c >= classes) continue;
    atomicAdd(reinterpret_cast<uint32_t*>(shares + c),
              static_cast<uint32_t>(rintf(row[kFirstLabelColumn + l] / kShareUnit)));
  }
  __syncwarp();

  const float weight = problem.weight(at.sample);
#pragma unroll 2
  for (int c = lane * kWidth; c < classes; c += kWarpSize * kWidth) {
    const auto units = load<kWidth>(shares + c);
    auto values =
        input.has_logits() ? load<kWidth>(static_cast<const T*>(input.scores.data) + offset + c) : Values<kWidth>{};
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      // Without logits, log_sum is 0 or NaN.
      const float softmax = input.has_logits() ? expf(normalizer.log_probability(values.at[i])) : normalizer.log_sum;
      values.at[i] = (softmax - static_cast<float>(__float_as_uint(units.at[i])) * kShareUnit) * weight;
    }
    store_result(values, Activation::identity, problem.overflow, gradient + c);
  }
}

}  // namespace

void ctc_gradient(const Queue& queue, const CtcGradientProblem& problem) {
  const CtcFrames& input = problem.batch.input;
  const int parts = ceil_div(input.classes, kPartClasses);
  const int part_classes = round_up(ceil_div(input.classes, parts), kWarpSize);
  LaunchShape shape = warp_per_item(int64_t{input.rows()} * parts);
  shape.shared_bytes = sizeof(uint32_t) * part_classes * (kBlockThreads / kWarpSize);
  with_widest_access(input.scores.dtype, input.classes, {input.scores.data, problem.gradient},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, shape, write_gradient<T, kWidth>, problem, parts, part_classes);
                     });
}

}  // namespace ws::cuda
