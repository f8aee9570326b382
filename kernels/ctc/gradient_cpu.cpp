// A thread adds a frame's shares into a row of zeros, writes the frame's gradient in one pass, and clears them again.
#include "kernels/cpu/parallel.h"
#include "kernels/ctc/loss.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ctc/gradient_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/ctc/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T>
void write_frame(const CtcGradientProblem& problem, int index, int frame, float* shares) {
  const CtcFrames& input = problem.batch.input;
  const CtcSample sample = problem.batch.samples[index];
  const int classes = input.classes;
  const float* row = problem.occupancy + (int64_t{index} * input.frames + frame) * problem.batch.occupancy_width();
  const T* scores = static_cast<const T*>(input.scores.data) + input.offset(index, frame);
  T* gradient = static_cast<T*>(problem.gradient) + input.offset(index, frame);
  const Normalizer normalizer{row[kShiftColumn], row[kLogSumColumn]};
  if (normalizer.log_sum == INFINITY) return void(std::fill_n(gradient, classes, T{}));

  shares[input.params.blank] = row[kBlankColumn];
  for (int l = 0; l < sample.label_count; ++l) shares[sample.labels[l]] += row[kFirstLabelColumn + l];
  const Floats weight = splat(problem.weight(index));
  const bool has_logits = input.has_logits();
  for (int c = 0; c < classes; c += kLanes) {
    // Without logits, log_sum is 0 or NaN.
    const Floats softmax = has_logits
                               ? probability_of(log_probabilities(normalizer, load_scores(scores + c, classes - c)))
                               : splat(normalizer.log_sum);
    store_result(hn::Mul(hn::Sub(softmax, load(shares + c)), weight), Activation::identity, problem.overflow,
                 gradient + c, classes - c);
    store(zeros(), shares + c);
  }
}

// Rows are counted in the order of the gradient's memory.
void write_frames(const CtcGradientProblem& problem, int first, int end, float* shares) {
  const CtcFrames& input = problem.batch.input;
  std::fill_n(shares, round_up(input.classes, kLanes), 0.0f);
  with_float_type(input.scores.dtype, [&]<class T>(T) {
    for (int row = first; row < end; ++row) {
      input.params.layout == CtcLayout::batch_first
          ? write_frame<T>(problem, row / input.frames, row % input.frames, shares)
          : write_frame<T>(problem, row % input.batch, row / input.batch, shares);
    }
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(write_frames);

namespace {

// Whole vectors of any target, and far enough apart that prefetching does not reach another thread's.
int64_t share_floats(const CtcFrames& input) { return round_up(int64_t{input.classes}, 64) + 1024; }

}  // namespace

size_t ctc_gradient_scratch_bytes(const Device& device, const CtcFrames& input) {
  return sizeof(float) * share_floats(input) * device.workers;
}

void ctc_gradient(const Queue& queue, const CtcGradientProblem& problem) {
  constexpr int kLeastTaskElements = 1 << 15, kTasksPerWorker = 4;
  const CtcFrames& input = problem.batch.input;
  // Long ranges, so that threads do not wait for each other's faults on the pages of a new tensor.
  const int rows =
      std::max(ceil_div(input.rows(), kTasksPerWorker * queue.device.workers), kLeastTaskElements / input.classes);
  parallel_for(queue.device.workers, ceil_div(input.rows(), rows), [&](int64_t task, int worker) {
    const int first = static_cast<int>(task) * rows;
    HWY_DYNAMIC_DISPATCH(write_frames)
    (problem, first, std::min(input.rows(), first + rows),
     reinterpret_cast<float*>(queue.scratch.data()) + worker * share_floats(input));
  });
}

}  // namespace ws::cpu
#endif
