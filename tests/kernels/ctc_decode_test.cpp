#include "tests/support/ctc_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using reference::Labelling;

constexpr double kTolerance = 2e-6;

std::vector<reference::Hypothesis> decoded(const CtcCase& example, int width, int best = 1) {
  Rig rig(test_device());
  return CtcDecodeCall(rig, example, DType::f32, width, best).run();
}

CtcCase from_probabilities(int64_t classes, std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  const int64_t frames = std::ssize(values) / classes;
  return {{}, Tensor({frames, 1, classes}, values), {static_cast<double>(frames)}};
}

TEST_CASE("the CTC decoders agree with the reference") {
  const std::pair<CtcParams, CtcSizes> cases[] = {{{}, {40, 2, 3}},
                                                  {{CtcScores::logits, CtcLayout::batch_first, 23}, {9, 2, 24}},
                                                  {{CtcScores::logits, CtcLayout::frames_first, 7}, {3, 1, 1096}},
                                                  {{}, {3, 1, 1}},
                                                  {{}, {0, 2, 4}},
                                                  {{}, {4, 0, 4}}};
  for (const auto& sizes : cases) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const CtcCase example = seeded_ctc(sizes.first, sizes.second, dtype);
      for (const int width : {0, 1, 4}) {
        INFO(example.scores.shape.text(), ", width ", width);
        const int best = std::max(1, width - 1);
        CHECK(decoding_error(CtcDecodeCall(rig, example, dtype, width, best).run(),
                             expected_decoding(example, width, best)) <= kTolerance);
      }
    });
  }
}

TEST_CASE("a beam wider than a warp, and prefixes that leave the beam and come back") {
  for (const auto& sizes : {std::pair{CtcSizes{12, 1, 50}, 40}, {{60, 12, 3}, 5}}) {
    const CtcCase example = seeded_ctc({}, sizes.first, DType::f32, 1);
    const int width = sizes.second;
    CHECK(decoding_error(decoded(example, width, width), expected_decoding(example, width, width)) <= kTolerance);
  }
}

TEST_CASE("a beam that drops nothing scores each labelling as the loss does") {
  const CtcCase example = seeded_ctc({}, {5, 1, 4}, DType::f32);
  double sum = 0;
  for (const reference::Hypothesis& found : decoded(example, 600, 600)) {
    sum += std::exp(found.log_probability);
    if (found.log_probability == -INFINITY) continue;
    CHECK(log_error(-found.log_probability, reference::ctc(example.sample_scores(0), false, found.labels, 0).loss) <=
          kTolerance);
  }
  CHECK(std::abs(sum - 1) <= 1e-5);
}

TEST_CASE("double letters survive, and the beam finds what the best path misses") {
  for (const int width : {0, 1, 8}) {
    CHECK(decoding_error(decoded(from_probabilities(2, {0, 1, 1, 0, 0, 1}), width), {{{1, 1}, 0}}) == 0);
  }
  const CtcCase example = from_probabilities(2, {0.6, 0.4, 0.6, 0.4});
  CHECK(decoding_error(decoded(example, 0), {{{}, std::log(0.36)}}) <= kTolerance);
  CHECK(decoding_error(decoded(example, 3, 3), {{{1}, std::log(0.64)}, {{}, std::log(0.36)}, {{}, -INFINITY}}) <=
        kTolerance);
}

TEST_CASE("ties go to the lowest class, and to lexicographic order") {
  CHECK(decoded(from_probabilities(3, {0.2, 0.4, 0.4}), 0)[0].labels == Labelling{1});
  // Each frame has the blank and labels of its own, all equally likely, so every labelling ties.
  CtcCase example = from_probabilities(7, {1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 1});
  for (const int width : {2, 5, 27}) {
    CHECK(decoding_error(decoded(example, width, width), expected_decoding(example, width, width)) == 0);
  }
}

TEST_CASE("the decoders pass over NaN, and guard their lengths") {
  for (const int width : {0, 2}) {
    CHECK(decoded(from_probabilities(3, {NAN, 0.1, 0.9, 0.1, 0.9, NAN}), width)[0].labels == Labelling{2, 1});
    CHECK(decoded(from_probabilities(3, {NAN, NAN, NAN}), width)[0].labels.empty());
    for (const double length : {-1, 2}) {
      CtcCase example = from_probabilities(2, {0.1, 0.9});
      example.lengths[0] = length;
      if (test_device().is_cuda()) {
        CHECK(std::isnan(decoded(example, width)[0].log_probability));
      } else {
        CHECK_FAILS(decoded(example, width), "input_lengths[0] is");
      }
    }
  }
  CHECK_FAILS(decoded(from_probabilities(2, {0.1, 0.9}), 2, 3), "expected 1 to the beam width, 2");
  CHECK_FAILS(decoded(from_probabilities(2, {0.1, 0.9}), -1), "beam width is -1");
}

}  // namespace
}  // namespace ws::testing
