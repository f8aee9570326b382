#include "kernels/ctc/frames.h"

namespace ws {

CtcFrames ctc_frames(const CtcParams& params, const Shape& scores) {
  const bool batch_first = params.layout == CtcLayout::batch_first;
  require(scores.rank() == 3, "scores is {}, expected [{}, classes]", scores,
          batch_first ? "batch, frames" : "frames, batch");
  require(scores[0] * scores[1] <= Shape::kMaxSize, "scores is {}, expected at most 2^30 frames in all", scores);
  require(params.blank >= 0 && params.blank < scores[2], "blank is {}, expected one of the {} classes", params.blank,
          scores[2]);
  return {params, static_cast<int>(scores[batch_first ? 1 : 0]), static_cast<int>(scores[batch_first ? 0 : 1]),
          static_cast<int>(scores[2])};
}

namespace {

CtcFrames packed_frames(CtcParams params, const CtcInput& input) {
  const Shape& scores = input.scores.shape;
  require(scores.rank() == 2, "scores is {}, expected [rows, classes]", scores);
  params.layout = CtcLayout::batch_first;
  CtcFrames frames = ctc_frames(params, {input.starts.shape.back(), input.most_frames, scores[1]});
  require_tensor("starts", input.starts, DType::i64, {frames.batch});
  require_tensor("input_lengths", input.lengths, DType::i64, {frames.batch});
  frames.starts = input.starts.as<int64_t>();
  frames.packed_rows = scores[0];
  return frames;
}

}  // namespace

CtcFrames ctc_frames(const Queue& queue, const CtcParams& params, const CtcInput& input) {
  require_floats("scores", input.scores);
  CtcFrames frames = input.starts.data ? packed_frames(params, input) : ctc_frames(params, input.scores.shape);
  if (input.lengths.data || input.lengths.shape.rank() > 0) {
    require_tensor("input_lengths", input.lengths, DType::i64, {frames.batch});
  }
  frames.scores = {input.scores.data, input.scores.dtype};
  frames.lengths = input.lengths.as<int64_t>();
  for (int sample = 0; sample < frames.batch && frames.lengths && !queue.is_cuda(); ++sample) {
    require(frames.length(sample) >= 0, "input_lengths[{}] is {}, expected 0 to {}", sample, frames.lengths[sample],
            frames.frames);
  }
  return frames;
}

}  // namespace ws
