// The input of every CTC call: a score for each frame, sample and class.
#pragma once

#include "kernels/core/any_floats.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// The values are those of ws_ctc_scores and ws_ctc_layout in the C API.
enum class CtcScores { log_probabilities, logits };
enum class CtcLayout { frames_first, batch_first };

struct CtcParams {
  CtcScores scores = CtcScores::log_probabilities;  // Logits get a log-softmax over the classes.
  CtcLayout layout = CtcLayout::frames_first;
  int blank = 0;
};

struct CtcInput {
  ConstView scores;   // [frames, batch, classes] or [batch, frames, classes], of any float type.
  ConstView lengths;  // Optional i64 [batch]: how many of its frames each sample has. The rest are never read.
  // Optional i64 [batch], with lengths. The scores are then [rows, classes], and a sample has at most `most_frames` of
  // them, from its start on. Results and scratch are as for [batch, most_frames, classes]. For decoding only.
  ConstView starts;
  int most_frames = 0;
};

// In two parts, because their sum would round away the fractions of large logits.
struct Normalizer {
  float shift, log_sum;

  WS_HOST_DEVICE float log_probability(float score) const { return (score - shift) - log_sum; }
};

// Kernels number the rows of their own arrays by sample, then frame, whatever the input's layout.
struct CtcFrames {
  CtcParams params;
  int frames, batch, classes;
  AnyFloats scores;
  const int64_t *lengths, *starts;
  int64_t packed_rows;

  WS_HOST_DEVICE bool has_logits() const { return params.scores == CtcScores::logits; }
  WS_HOST_DEVICE int rows() const { return batch * frames; }

  WS_HOST_DEVICE int64_t offset(int sample, int frame) const {
    if (starts) return (starts[sample] + frame) * classes;
    return int64_t{params.layout == CtcLayout::batch_first ? sample * frames + frame : frame * batch + sample} *
           classes;
  }

  // -1 if it is out of range.
  WS_HOST_DEVICE int length(int sample) const {
    if (!lengths) return frames;
    if (starts && (starts[sample] < 0 || lengths[sample] > packed_rows - starts[sample])) return -1;
    return lengths[sample] >= 0 && lengths[sample] <= frames ? static_cast<int>(lengths[sample]) : -1;
  }
};

// The sizes alone, checked.
CtcFrames ctc_frames(const CtcParams& params, const Shape& scores);
// Checks the tensors too, and on the CPU the lengths.
CtcFrames ctc_frames(const Queue& queue, const CtcParams& params, const CtcInput& input);

}  // namespace ws
