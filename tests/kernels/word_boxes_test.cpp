#include "kernels/word_boxes/word_boxes.h"

#include "tests/reference/word_boxes.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

const Tensor kWords({3, 6}, {90, 40, 150, 24, 0.2, 0.9, 60, 110, 70, 20, -0.5, 0.9, 150, 130, 40, 16, 0, 0.9});

double logit(double share) { return std::log(share / (1 - share)); }

// What a perfect detector would give for kWords, plus noise.
Tensor painted(double noise) {
  Tensor map = random_tensor({1, 40, 47, 6}, 1, DType::f32, noise);
  for (int64_t cell = 0; cell < map.shape.count() / 6; ++cell) {
    std::vector<double> logits{-5, 0, 0, 0, 0, 0};
    for (int64_t word = 0; word < 3; ++word) {
      const double* box = &kWords.values[6 * word];
      const int64_t row = cell / 47, column = cell % 47;
      const double dx = 4.0 * static_cast<double>(column) - box[0], dy = 4.0 * static_cast<double>(row) - box[1];
      const double along = dx * std::cos(box[4]) + dy * std::sin(box[4]),
                   down = dy * std::cos(box[4]) - dx * std::sin(box[4]);
      if (std::abs(along) > box[2] / 2 - 0.3 * box[3] || std::abs(down) > 0.25 * box[3]) continue;
      logits = {logit(box[5]),
                logit((box[3] / 2 + down) / 640),
                logit((box[3] / 2 - down) / 640),
                logit((box[2] / 2 + along) / 640),
                logit((box[2] / 2 - along) / 640),
                logit(box[4] / (std::numbers::pi / 2) + 0.5)};
    }
    for (int64_t channel = 0; channel < 6; ++channel) map[6 * cell + channel] += logits[channel];
  }
  return map;
}

struct Found {
  Tensor boxes;
  double passed_over;
};

Found run_word_boxes(Rig& rig, DType dtype, const Tensor& map, int64_t capacity = 300, float threshold = 0.8f) {
  const WordBoxTensors io{rig.input(map, dtype), rig.output(DType::f32, {capacity, 6}), rig.output(DType::i64, {2})};
  rig.reserve_scratch(word_boxes_scratch_bytes(test_device(), map.shape, capacity));
  word_boxes(rig.queue(), {threshold}, io);
  const Tensor counts = rig.read(io.counts);
  return {rig.read({io.boxes.data, DType::f32, {static_cast<int64_t>(counts[0]), 6}}), counts[1]};
}

// Angles and scores are too small to show next to pixels.
double worst_difference(const Tensor& actual, const Tensor& expected) {
  const auto balanced = [](Tensor boxes) {
    for (size_t i = 0; i < boxes.values.size(); ++i) boxes.values[i] *= i % 6 >= 4 ? 100 : 1;
    return boxes;
  };
  return relative_error(balanced(actual), balanced(expected));
}

TEST_CASE("word_boxes recovers the boxes that a map was painted from") {
  Rig rig(test_device());
  CHECK(worst_difference(run_word_boxes(rig, DType::f32, painted(1e-9)).boxes, kWords) <= 1e-5);
}

TEST_CASE("word_boxes agrees with the reference on a noisy map") {
  for_each_storage([](Rig& rig, DType dtype) {
    const Tensor map = rounded(painted(0.15), dtype), expected = reference::word_boxes(map, 0.8, 0.2);
    REQUIRE(expected.shape[0] == 3);
    const Found found = run_word_boxes(rig, dtype, map);
    CHECK(worst_difference(found.boxes, expected) <= 1e-5);
    CHECK(found.passed_over == 0);
  });
}

TEST_CASE("word_boxes counts the cells that it has no room for") {
  Rig rig(test_device());
  const Tensor map = painted(1e-9);
  double cells = 0;
  for (int64_t i = 0; i < map.shape.count(); i += 6) cells += map[i] > 0;
  const Found found = run_word_boxes(rig, DType::f32, map, 20);
  CHECK(found.passed_over == cells - 20);
  CHECK(found.boxes.shape[0] == 1);
}

TEST_CASE("word_boxes with no text, NaN and a bad threshold") {
  Rig rig(test_device());
  for (const double value : {-9.0, double{NAN}}) {
    CHECK(run_word_boxes(rig, DType::f32, Tensor({1, 3, 3, 6}, value)).boxes.empty());
  }
  CHECK(run_word_boxes(rig, DType::f32, Tensor({1, 0, 3, 6})).boxes.empty());
  CHECK(run_word_boxes(rig, DType::f32, Tensor({1, 1, 1, 6}, {9, NAN, NAN, -1e9, -1e9, NAN})).boxes.shape[0] == 1);
  CHECK_FAILS(run_word_boxes(rig, DType::f32, painted(1), 9, 1), "between 0 and 1");
}

}  // namespace
}  // namespace ws::testing
