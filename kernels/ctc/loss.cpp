#include "kernels/ctc/loss.h"

namespace ws {
namespace {

// The front of the scratch has the samples, and then room for their losses.
size_t sample_bytes(const CtcFrames& input) {
  return round_up((sizeof(CtcSample) + sizeof(float)) * input.batch, kScratchAlignment);
}

Shape losses_shape(const CtcFrames& input, CtcReduction reduction) {
  return reduction == CtcReduction::none ? Shape{input.batch} : Shape{};
}

void require_good_samples(const CtcBatch& batch) {
  int64_t first = 0;
  for (int sample = 0; sample < batch.input.batch; ++sample) {
    const int64_t count = batch.label_lengths[sample];
    require(count >= 0 && count <= batch.label_room(first), "label_lengths[{}] is {}, expected 0 to {}", sample, count,
            batch.label_room(first));
    for (const int64_t label : std::span(batch.labels + first, count)) {
      require(batch.is_label(label), "sample {} has the label {}, expected 0 to {} and not the blank, {}", sample,
              label, batch.input.classes - 1, batch.input.params.blank);
    }
    batch.samples[sample] = {batch.labels + first, static_cast<int>(count), batch.input.length(sample)};
    first += batch.label_width >= 0 ? batch.label_width : count;
  }
}

// Takes the samples' room from the front of the queue's scratch.
CtcBatch checked_batch(Queue& queue, const CtcFrames& input, const CtcLabels& given) {
  const Shape& shape = given.labels.shape;
  require(shape.rank() == 1 || (shape.rank() == 2 && shape[0] == input.batch),
          "labels is {}, expected [{}, width] or [total]", shape, input.batch);
  require_tensor("labels", given.labels, DType::i64, shape);
  require_tensor("label_lengths", given.lengths, DType::i64, {input.batch});
  const CtcBatch batch{input,
                       given.labels.as<int64_t>(),
                       given.lengths.as<int64_t>(),
                       shape.rank() == 2 ? shape[1] : -1,
                       shape.count(),
                       static_cast<int>(given.longest),
                       reinterpret_cast<CtcSample*>(queue.scratch.data())};
  if (input.batch == 0) return batch;
  queue.scratch = queue.scratch.subspan(sample_bytes(input));
  queue.is_cuda() ? cuda::check_ctc_samples(queue, batch) : require_good_samples(batch);
  return batch;
}

}  // namespace

Shape ctc_occupancy_shape(const CtcParams& params, const Shape& scores, int64_t longest) {
  const CtcFrames input = ctc_frames(params, scores);
  require(longest >= 0 && longest < Shape::kMaxSize, "longest is {}, expected 0 to 2^30", longest);
  return {input.batch, input.frames, longest + kFirstLabelColumn};
}

size_t ctc_loss_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores, int64_t longest) {
  if (ctc_occupancy_shape(params, scores, longest)[0] == 0) return 0;
  const CtcFrames input = ctc_frames(params, scores);
  return sample_bytes(input) + (device.is_cuda() ? cuda::ctc_loss_scratch_bytes : cpu::ctc_loss_scratch_bytes)(
                                   device, input, static_cast<int>(longest));
}

void ctc_loss(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcLabels& labels,
              const CtcLossResults& results) {
  const CtcFrames frames = ctc_frames(queue, params, input);
  require_tensor("losses", results.losses, DType::f32, losses_shape(frames, results.reduction));
  if (results.occupancy.data || results.occupancy.shape.rank() > 0) {
    require_tensor("occupancy", results.occupancy, DType::f32,
                   ctc_occupancy_shape(params, input.scores.shape, labels.longest));
  }
  require_scratch(queue, ctc_loss_scratch_bytes(queue.device, params, input.scores.shape, labels.longest));
  Queue rest = queue;
  const CtcBatch batch = checked_batch(rest, frames, labels);
  const bool reduces = results.reduction != CtcReduction::none;
  const CtcLossProblem problem{
      batch, reduces ? reinterpret_cast<float*>(batch.samples + frames.batch) : results.losses.as<float>(),
      results.occupancy.as<float>(), results.zero_infinity};
  if (frames.batch > 0) (queue.is_cuda() ? cuda::ctc_loss : cpu::ctc_loss)(rest, problem);
  if (!reduces) return;
  (queue.is_cuda() ? cuda::reduce_ctc_losses : cpu::reduce_ctc_losses)(rest, problem, results.reduction,
                                                                       results.losses.as<float>());
}

size_t ctc_gradient_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores) {
  const CtcFrames input = ctc_frames(params, scores);
  return sample_bytes(input) + (device.is_cuda() ? 0 : cpu::ctc_gradient_scratch_bytes(device, input));
}

void ctc_gradient(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcLabels& labels,
                  const CtcGradientTensors& io) {
  const CtcFrames frames = ctc_frames(queue, params, input);
  require_tensor("occupancy", io.occupancy, DType::f32,
                 ctc_occupancy_shape(params, input.scores.shape, labels.longest));
  if (io.weights.data || io.weights.shape.rank() > 0) {
    require_tensor("weights", io.weights, DType::f32, losses_shape(frames, io.reduction));
  }
  require_tensor("gradient", io.gradient, input.scores.dtype, input.scores.shape);
  require_overflow_flag(queue, io.gradient.dtype);
  require_scratch(queue, ctc_gradient_scratch_bytes(queue.device, params, input.scores.shape));
  Queue rest = queue;
  const CtcBatch batch = checked_batch(rest, frames, labels);
  if (frames.rows() == 0) return;
  (queue.is_cuda() ? cuda::ctc_gradient : cpu::ctc_gradient)(
      rest, {batch, io.occupancy.as<float>(), io.weights.as<float>(), io.gradient.data, queue.overflow, io.reduction});
}

}  // namespace ws
