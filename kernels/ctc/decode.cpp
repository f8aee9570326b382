#include "kernels/ctc/decode.h"

#include "kernels/core/carver.h"
#include "kernels/ctc/beam_search.h"

namespace ws {
namespace {

void require_width(const CtcFrames& input, int width) {
  require(width >= 1 && width <= kWidestBeam, "beam width is {}, expected 1 to {}", width, kWidestBeam);
  require(tree_nodes(input.frames, width) <= Shape::kMaxSize,
          "{} frames by a beam of {} is too many, expected under 2^30", input.frames, width);
}

CtcDecodeProblem lay_out(Carver& carver, const CtcFrames& input, int width) {
  // One prefix can fill the beam with its extensions, and passes over only the blank and its own last label.
  const int ranks = width == 0 ? 1 : lesser(input.classes, width + 2);
  return {.input = input,
          .width = width,
          .ranks = ranks,
          .normalizers = carver.take<Normalizer>(input.rows()),
          .ranked = carver.take<RankedClass>(int64_t{input.rows()} * ranks),
          .nodes = carver.take<PrefixNode>(input.batch * tree_nodes(input.frames, width)),
          .beams = carver.take<std::byte>(input.batch * static_cast<int64_t>(beam_bytes(width)))};
}

size_t scratch_bytes(const CtcFrames& input, int width) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, input, width); });
}

void decode(const Queue& queue, const CtcFrames& input, int width, int best, const CtcDecoded& results) {
  const Shape each = width == 0 ? Shape{input.batch} : Shape{input.batch, best};
  require_tensor("labels", results.labels, DType::i64,
                 width == 0 ? Shape{input.batch, input.frames} : Shape{input.batch, best, input.frames});
  require_tensor("lengths", results.lengths, DType::i64, each);
  require_tensor("log_probabilities", results.log_probabilities, DType::f32, each);
  if (input.batch == 0) return;
  require_scratch(queue, scratch_bytes(input, width));
  Carver carver(queue.scratch);
  CtcDecodeProblem problem = lay_out(carver, input, width);
  problem.best = best;
  problem.labels = results.labels.as<int64_t>();
  problem.lengths = results.lengths.as<int64_t>();
  problem.log_probabilities = results.log_probabilities.as<float>();
  (queue.is_cuda() ? cuda::ctc_decode : cpu::ctc_decode)(queue, problem);
}

}  // namespace

size_t ctc_greedy_scratch_bytes(const Device&, const CtcParams& params, const Shape& scores) {
  return scratch_bytes(ctc_frames(params, scores), 0);
}

void ctc_greedy(const Queue& queue, const CtcParams& params, const CtcInput& input, const CtcDecoded& results) {
  decode(queue, ctc_frames(queue, params, input), 0, 1, results);
}

size_t ctc_beam_scratch_bytes(const Device&, const CtcParams& params, const Shape& scores, int width) {
  const CtcFrames input = ctc_frames(params, scores);
  require_width(input, width);
  return scratch_bytes(input, width);
}

void ctc_beam_search(const Queue& queue, const CtcParams& params, int width, const CtcInput& input,
                     const CtcDecoded& results) {
  const CtcFrames frames = ctc_frames(queue, params, input);
  require_width(frames, width);
  const int64_t best = results.lengths.shape.back();
  require(best >= 1 && best <= width, "{} results are asked for, expected 1 to the beam width, {}", best, width);
  decode(queue, frames, width, static_cast<int>(best), results);
}

}  // namespace ws
