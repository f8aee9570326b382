#include "kernels/word_strip/word_strip.h"

#include "kernels/ctc/decode.h"
#include "tests/reference/ctc.h"
#include "tests/reference/roi.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using Values = std::vector<double>;

StripPlan planned(Rig& rig, const Tensor& boxes, int64_t first, int64_t slots, int64_t columns) {
  const StripPlan plan{rig.input(boxes),
                       rig.input(Tensor({1}, static_cast<double>(boxes.shape[0])), DType::i64),
                       first,
                       rig.output(DType::i64, {slots}),
                       rig.output(DType::i64, {slots}),
                       rig.output(DType::f32, {columns, 6}),
                       rig.output(DType::i64, {2})};
  plan_word_strip(rig.queue(), plan);
  return plan;
}

TEST_CASE("a strip holds each word's RoIRotate crop, with zeros between") {
  // The second hangs over the map's edge, and the third is upside down.
  const Tensor boxes({3, 6}, {40, 30, 50, 12, 0.3, 1, 70, 8, 30, 20, -0.7, 1, 30, 30, 21, 9, 3, 1});
  const Values widths{36, 15, 22};
  for_each_storage([&](Rig& rig, DType dtype) {
    const Tensor features = random_tensor({1, 15, 20, 8}, 1, dtype);
    const StripPlan plan = planned(rig, boxes, 0, 5, 300);
    CHECK(rig.read(plan.lengths).values == Values{36, 15, 22, 0, 0});
    CHECK(rig.read(plan.starts).values == Values{0, 37, 53, 76, 76});
    CHECK(rig.read(plan.taken).values == Values{3, 76});
    const View strip = rig.output(dtype, {1, 80, 8, 8});
    rig.reserve_scratch(crop_word_strip_scratch_bytes(test_device(), dtype, features.shape, 80));
    crop_word_strip(rig.queue(), rig.input(features, dtype), plan.rois, strip);

    Tensor expected(strip.shape);
    for (int64_t word = 0, start = 0; word < 3; start += static_cast<int64_t>(widths[word++]) + 1) {
      const double* box = &boxes.values[6 * word];
      const Tensor crop = reference::Roi{.op = "rotate",
                                         .height = 8,
                                         .width = static_cast<int>(widths[word]),
                                         .scale = 0.25,
                                         .clockwise = true,
                                         .features = features,
                                         .rois = {{1, 6}, {0, box[0], box[1], box[2] + 0.3 * box[3], box[3], box[4]}}}
                              .forward();
      for (int64_t i = 0; i < crop.shape.count(); ++i) {
        expected.at(0, start + i / 8 % crop.shape[2], i / 8 / crop.shape[2], i % 8) = crop[i];
      }
    }
    CHECK(relative_error(rig.read(strip), expected) <= tolerance(dtype));
  });
}

TEST_CASE("a strip stops when its columns or its slots run out, and the next goes on from there") {
  Rig rig(test_device());
  Tensor boxes({70, 6}, 10);  // 11 columns each.
  boxes[6 * 40 + 2] = 1e9;    // Squeezed to 256.
  boxes[6 * 69 + 3] = NAN;
  const auto taken = [&](int64_t first, int64_t slots, int64_t columns) {
    return rig.read(planned(rig, boxes, first, slots, columns).taken).values;
  };
  CHECK(taken(0, 100, 736) == Values{40, 480});
  CHECK(taken(0, 100, 737) == Values{41, 737});
  CHECK(taken(0, 33, 737) == Values{33, 396});
  CHECK(taken(40, 100, 257) == Values{1, 257});
  CHECK(taken(68, 100, 257) == Values{2, 14});
  CHECK(taken(70, 100, 257) == Values{0, 0});
  CHECK_FAILS(taken(0, 100, 256), "expected room for the longest word");
}

TEST_CASE("clear_word_gaps zeroes the column after each word, and no other") {
  for_each_storage([](Rig& rig, DType dtype) {
    const View strip = rig.input(Tensor({1, 7, 2, 4}, 1), dtype);
    clear_word_gaps(rig.queue(), rig.input(Tensor({5}, {2, 1, 0, 2, 3}), DType::i64),
                    rig.input(Tensor({5}, {0, 3, 5, 5, -2}), DType::i64), strip);
    const auto is_kept = [](int64_t, int64_t column, int64_t, int64_t) { return column != 2 && column != 4; };
    CHECK(rig.read(strip).values == reference::tabulate(strip.shape, is_kept).values);
  });
}

TEST_CASE("CTC decodes the words of a strip where they lie") {
  Rig rig(test_device());
  const Tensor scores = random_tensor({20, 5}, 1, DType::f32, 3);
  const CtcParams params{CtcScores::logits};
  const CtcDecoded results{rig.output(DType::i64, {3, 1, 9}), rig.output(DType::i64, {3, 1}),
                           rig.output(DType::f32, {3, 1})};
  rig.reserve_scratch(ctc_beam_scratch_bytes(test_device(), params, {9, 3, 5}, 4));
  const Values lengths{9, 0, 7};
  const auto decode = [&](const Values& starts) {
    ctc_beam_search(rig.queue(), params, 4,
                    {rig.input(scores), rig.input({{3}, lengths}, DType::i64), rig.input({{3}, starts}, DType::i64), 9},
                    results);
  };
  decode({11, 20, 2});
  for (const auto& [word, start] : {std::pair(0, 11), std::pair(2, 2)}) {
    reference::Frames frames;
    for (int row = start; row < start + lengths[word]; ++row) {
      frames.emplace_back(scores.values.begin() + 5 * row, scores.values.begin() + 5 * row + 5);
    }
    const reference::Hypothesis best = reference::ctc_beam_search(reference::log_softmax(frames), 0, 4)[0];
    const Tensor labels = rig.read(results.labels);
    CHECK(std::equal(best.labels.begin(), best.labels.end(), labels.values.begin() + 9 * word));
    CHECK(rig.read(results.lengths)[word] == best.labels.size());
    CHECK(rig.read(results.log_probabilities)[word] == doctest::Approx(best.log_probability));
  }
  if (!test_device().is_cuda()) {
    CHECK_FAILS(decode({12, 20, 2}), "input_lengths[0]");
  } else {
    decode({12, 20, 2});
    CHECK(std::isnan(rig.read(results.log_probabilities)[0]));
  }
}

}  // namespace
}  // namespace ws::testing
