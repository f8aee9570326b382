// Connectionist temporal classification (Graves and others, 2006): for each sample, minus the log of the summed
// probability of all frame-by-frame paths that collapse to its labels. There is no limit on the number of labels.
//
// ctc_loss can also give the occupancy, the share of that probability which passes through each label at each frame.
// ctc_gradient turns it into the true gradient in one pass: -occupancy for log-probabilities, and softmax - occupancy
// for logits. Frames beyond a sample's length get zeros.
//
//   No path, as with too few frames        loss +inf (0 with zero_infinity), gradient 0
//   NaN or +inf among the scores in use    loss and gradient NaN
//   A bad label or length                  an error on the CPU; on a GPU, loss NaN and gradient 0
//
// Arithmetic is fp32, with an exponent range of its own (wide.h). Results repeat bit for bit on one device, whatever
// the thread count.
#pragma once

#include "kernels/ctc/frames.h"

namespace ws {

struct CtcLabels {
  ConstView labels;   // i64 [batch, width], padded with anything, or [total], one sample's after another's.
  ConstView lengths;  // i64 [batch]
  int64_t longest;    // No length is above it. It sizes the scratch and the occupancy.
};

// The values are those of ws_ctc_reduction in the C API. The mean is PyTorch's: of each loss over its number of labels,
// or over 1 if it has none. An empty batch reduces to 0.
enum class CtcReduction { none, sum, mean };

struct CtcLossResults {
  View losses;     // f32 [batch], or [] if reduced.
  View occupancy;  // Optional f32, of ctc_occupancy_shape.
  bool zero_infinity = false;
  CtcReduction reduction = CtcReduction::none;
};

struct CtcGradientTensors {
  ConstView occupancy;  // From ctc_loss on the same input.
  ConstView weights;    // Optional, like the losses: the factor of each.
  View gradient;        // Like the scores.
  CtcReduction reduction = CtcReduction::none;
};

Shape ctc_occupancy_shape(const CtcParams& params, const Shape& scores, int64_t longest);
size_t ctc_loss_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores, int64_t longest);
void ctc_loss(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcLabels& labels,
              const CtcLossResults& results);

size_t ctc_gradient_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores);
void ctc_gradient(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcLabels& labels,
                  const CtcGradientTensors& io);

// A row of the occupancy: the frame's Normalizer, then the blank's share, then each label's. A frame without a
// gradient has a log_sum of +inf, and one whose gradient is NaN has NaN.
enum OccupancyColumn { kShiftColumn, kLogSumColumn, kBlankColumn, kFirstLabelColumn };

// One sample, once checked. A bad one has -1 frames and no labels.
struct CtcSample {
  const int64_t* labels;
  int label_count, frames;
};

struct CtcBatch {
  CtcFrames input;
  const int64_t *labels, *label_lengths;
  int64_t label_width, label_total;  // The width is -1 if the labels are concatenated.
  int longest;
  CtcSample* samples;  // Scratch, [batch].

  WS_HOST_DEVICE int64_t occupancy_width() const { return int64_t{longest} + kFirstLabelColumn; }
  WS_HOST_DEVICE bool is_label(int64_t label) const {
    return label >= 0 && label < input.classes && label != input.params.blank;
  }
  WS_HOST_DEVICE float reduction_factor(CtcReduction reduction, int sample) const {
    if (reduction != CtcReduction::mean) return 1;
    return 1 / (static_cast<float>(input.batch) * static_cast<float>(greater(samples[sample].label_count, 1)));
  }
  // The most labels that a sample may have, if they start at `first`.
  WS_HOST_DEVICE int64_t label_room(int64_t first) const {
    return lesser<int64_t>(longest, label_width >= 0 ? label_width : label_total - first);
  }
};

struct CtcLossProblem {
  CtcBatch batch;
  float *losses, *occupancy;
  bool zero_infinity;
};

struct CtcGradientProblem {
  CtcBatch batch;
  const float *occupancy, *weights;
  void* gradient;
  int32_t* overflow;
  CtcReduction reduction;

  WS_HOST_DEVICE float weight(int sample) const {
    return (weights ? weights[reduction == CtcReduction::none ? sample : 0] : 1.0f) *
           batch.reduction_factor(reduction, sample);
  }
};

// The CPU's samples are filled in already.
namespace cpu {
size_t ctc_loss_scratch_bytes(const Device& device, const CtcFrames& input, int longest);
void ctc_loss(const Queue& queue, const CtcLossProblem& problem);
void reduce_ctc_losses(const Queue& queue, const CtcLossProblem& problem, CtcReduction reduction, float* result);
size_t ctc_gradient_scratch_bytes(const Device& device, const CtcFrames& input);
void ctc_gradient(const Queue& queue, const CtcGradientProblem& problem);
}  // namespace cpu

namespace cuda {
size_t ctc_loss_scratch_bytes(const Device& device, const CtcFrames& input, int longest);
void check_ctc_samples(const Queue& queue, const CtcBatch& batch);
void ctc_loss(const Queue& queue, const CtcLossProblem& problem);
void reduce_ctc_losses(const Queue& queue, const CtcLossProblem& problem, CtcReduction reduction, float* result);
void ctc_gradient(const Queue& queue, const CtcGradientProblem& problem);
}  // namespace cuda

}  // namespace ws
