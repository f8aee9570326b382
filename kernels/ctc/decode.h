// CTC decoding. Results are padded with -1 to the number of frames, which no labelling can exceed, and repeat bit for
// bit. A bad length is an error on the CPU; on a GPU that sample gets no labels and log-probabilities of NaN.
#pragma once

#include "kernels/ctc/frames.h"

namespace ws {

struct CtcDecoded {
  View labels;             // i64 [batch, frames]; from the beam search, [batch, best, frames].
  View lengths;            // i64, without the last axis.
  View log_probabilities;  // f32, likewise.
};

// Takes each frame's best class (the lowest of equals, and NaN last), collapses runs, and then drops blanks. The
// log-probability is that one path's.
size_t ctc_greedy_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores);
void ctc_greedy(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcDecoded& results);

// Prefix beam search over all classes: equal prefixes merge, and then the best `width` stay, with ties in
// lexicographic order. Gives the `best` <= width labellings, each with the log of the probability that the beam found
// for it. A score of NaN or +inf counts as impossible. Missing results are empty, with -inf.
size_t ctc_beam_scratch_bytes(const Device& device, const CtcParams& params, const Shape& scores, int width);
void ctc_beam_search(const Queue& queue, const CtcParams& params, int width, const CtcInput& input,
                     const CtcDecoded& results);

inline constexpr int kWidestBeam = 1 << 16;

struct RankedClass {
  int label;
  float log_probability;
};

struct PrefixNode;

struct CtcDecodeProblem {
  CtcFrames input;
  int width, best;  // A width of 0 is the greedy decoder.
  // Scratch. For each row, its normalizer and its best `ranks` classes; for each sample, its tree and its beams.
  int ranks;
  Normalizer* normalizers;
  RankedClass* ranked;
  PrefixNode* nodes;
  std::byte* beams;
  int64_t *labels, *lengths;
  float* log_probabilities;
};

namespace cpu {
void ctc_decode(const Queue& queue, const CtcDecodeProblem& problem);
}

namespace cuda {
void ctc_decode(const Queue& queue, const CtcDecodeProblem& problem);
}

}  // namespace ws
