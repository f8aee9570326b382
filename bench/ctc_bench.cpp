#include "bench/harness.h"
#include "tests/support/ctc_call.h"

namespace ws::bench {
namespace {

using testing::CtcSizes;

std::string name_of(const std::string& op, const CtcSizes& sizes) {
  return fmt::format("{} T={} N={} V={}", op, sizes.frames, sizes.batch, sizes.classes);
}

// The loss and its gradient together.
void measure_loss(Harness& harness, CtcScores kind, const CtcSizes& sizes, DType dtype = DType::f32) {
  const bool logits = kind == CtcScores::logits;
  const std::string op = logits ? "ctc_logits" : "ctc_loss";
  const std::string name = fmt::format("{} L={} {}", name_of(op, sizes), sizes.labels, ws::name_of(dtype));
  if (!harness.wants(op, name)) return;
  const testing::CtcCase example = testing::seeded_ctc({kind}, sizes, dtype);
  Rig rig(harness.device());
  const testing::CtcLossCall call(rig, example, dtype);
  const auto error = [&] {
    const testing::CtcOutcome actual = call.run(), expected = testing::expected_ctc(example);
    return std::max(testing::loss_error(actual.losses, expected.losses),
                    testing::relative_error(actual.gradient, expected.gradient));
  };
  harness.measure(
      {name,
       op,
       {},
       {{"scores", call.input.scores}, {"labels", call.labels.labels}, {"gradient", call.gradient.gradient}},
       0,
       static_cast<double>(call.input.scores.bytes()) * (logits ? 2 : 1)},
      rig, [&] { call.launch(); }, error, testing::tolerance(dtype));
}

void measure_decoder(Harness& harness, const CtcSizes& sizes, int width) {
  const std::string op = width == 0 ? "ctc_greedy" : "ctc_beam";
  const std::string name = name_of(op, sizes) + (width == 0 ? "" : fmt::format(" width {}", width));
  if (!harness.wants(op, name)) return;
  testing::CtcCase example = testing::seeded_ctc({}, sizes, DType::f32, 4);
  Rig rig(harness.device());
  const testing::CtcDecodeCall call(rig, example, DType::f32, width);
  // The reference's beam search is slow, so it checks two samples.
  if (width > 0) std::fill(example.lengths.begin() + 2, example.lengths.end(), 0);
  const auto error = [&] {
    auto expected = testing::expected_decoding(example, width);
    if (width > 0) expected.resize(2);
    return testing::decoding_error(call.run(), expected);
  };
  harness.measure(
      {name, op, {{"width", width}}, {{"scores", call.input.scores}, {"labels", call.results.labels}}}, rig,
      [&] { call.launch(); }, error, testing::tolerance(DType::f32));
}

}  // namespace

void run_suite(Harness& harness) {
  const CtcSizes word{32, 32, 37, 10, false}, speech{1024, 32, 128, 96, false};
  const CtcSizes glyphs{150, harness.device().is_cuda() ? 64 : 16, 5000, 20, false};
  for (const CtcSizes& sizes :
       {word, CtcSizes{50, 4, 20, 10, false}, speech, glyphs, CtcSizes{3000, 2, 32, 1000, false}}) {
    measure_loss(harness, CtcScores::log_probabilities, sizes);
  }
  for (const CtcSizes& sizes : {word, glyphs}) measure_loss(harness, CtcScores::logits, sizes);
  measure_loss(harness, CtcScores::logits, speech, DType::bf16);
  for (const CtcSizes& sizes : {word, speech}) measure_decoder(harness, sizes, 0);
  measure_decoder(harness, word, 16);
  measure_decoder(harness, {200, 8, 32, 0, false}, 100);
}

}  // namespace ws::bench
