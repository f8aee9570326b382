#include "tests/support/ctc_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using List = std::vector<double>;

constexpr CtcParams kLogits{CtcScores::logits};
constexpr double kLossTolerance = 2e-6;

CtcOutcome outcome_of(const CtcCase& example) {
  Rig rig(test_device());
  return CtcLossCall(rig, example, DType::f32).run();
}

void check_against_reference(const CtcCase& example) {
  const CtcOutcome actual = outcome_of(example), expected = expected_ctc(example);
  CHECK(loss_error(actual.losses, expected.losses) <= kLossTolerance);
  CHECK(relative_error(actual.gradient, expected.gradient) <= tolerance(DType::f32));
}

// Two equally likely classes.
CtcCase uniform(int frames, int length, const reference::Labelling& labels) {
  return {kLogits, Tensor({frames, 1, 2}), {static_cast<double>(length)}, {labels}};
}

TEST_CASE("the CTC reference's gradient is that of its loss") {
  for (const CtcParams& params : {CtcParams{}, kLogits}) {
    CtcCase example = seeded_ctc(params, {7, 1, 3, 3}, DType::f32);
    const CtcOutcome at = expected_ctc(example);
    Tensor slopes(example.scores.shape);
    for (int64_t i = 0; i < slopes.shape.count(); ++i) {
      example.scores[i] += 1e-7;
      slopes[i] = (expected_ctc(example).losses[0] - at.losses[0]) / 1e-7;
      example.scores[i] -= 1e-7;
    }
    CHECK(relative_error(slopes, at.gradient) <= 1e-6);
  }
}

TEST_CASE("ctc_loss and ctc_gradient agree with the reference") {
  const std::pair<CtcParams, CtcSizes> cases[] = {
      {{}, {13, 3, 5, 4}},
      {{CtcScores::logits, CtcLayout::batch_first, 23}, {25, 2, 24, 16}},
      {{CtcScores::log_probabilities, CtcLayout::batch_first, 2}, {44, 1, 40, 32}},
      {{CtcScores::logits, CtcLayout::frames_first, 1500}, {4, 2, 2056, 3}},
      {kLogits, {6, 5, 2, 3}},
      {kLogits, {3, 2, 1, 0}},
      {{}, {0, 2, 4, 1}},
      {{}, {4, 0, 4, 0}}};
  for (const auto& sizes : cases) {
    bool concatenated = false;
    for_each_storage([&](Rig& rig, DType dtype) {
      const CtcCase example = seeded_ctc(sizes.first, sizes.second, dtype);
      INFO(example.scores.shape.text());
      const Tensor weights = random_tensor({example.batch()}, 3);
      CtcLossCall call(rig, example, dtype, concatenated = !concatenated);
      call.gradient.weights = rig.input(weights);
      const CtcOutcome actual = call.run(), expected = expected_ctc(example, weights);
      CHECK(loss_error(actual.losses, expected.losses) <= kLossTolerance);
      CHECK(relative_error(actual.gradient, expected.gradient) <= tolerance(dtype));
      call.results = {rig.output(DType::f32, {example.batch()})};
      CHECK(call.run().losses.values == actual.losses.values);
    });
  }
}

TEST_CASE("ctc_loss takes more labels than a block has threads, and keeps its precision") {
  check_against_reference(seeded_ctc(kLogits, {430, 1, 30, 384}, DType::f32));
  check_against_reference(seeded_ctc({}, {860, 1, 30, 790}, DType::f32));
}

TEST_CASE("ctc_loss finds the labels of each of many concatenated samples") {
  Rig rig(test_device());
  const CtcCase example = seeded_ctc({}, {5, 70, 6, 2}, DType::f32);
  CHECK(loss_error(CtcLossCall(rig, example, DType::f32, true).run().losses, expected_ctc(example).losses) <=
        kLossTolerance);
}

TEST_CASE("the sum and the mean of CTC losses, and their gradients") {
  for (const CtcReduction reduction : {CtcReduction::sum, CtcReduction::mean}) {
    Rig rig(test_device());
    CtcCase example = seeded_ctc(kLogits, {10, 35, 6, 3}, DType::f32);
    example.labels[1].clear();
    CtcLossCall call(rig, example, DType::f32);
    call.results.reduction = call.gradient.reduction = reduction;
    call.results.losses = rig.output(DType::f32, {});
    call.gradient.weights = rig.input(Tensor(Shape{}, 3));
    Tensor weights(Shape{35}, 3);
    for (int i = 0; i < 35 && reduction == CtcReduction::mean; ++i) {
      weights[i] /= 35 * std::max(1.0, static_cast<double>(example.labels[i].size()));
    }
    const CtcOutcome actual = call.run(), expected = expected_ctc(example, weights);
    double total = 0;
    for (int i = 0; i < 35; ++i) total += expected.losses[i] * weights[i] / 3;
    CHECK(log_error(actual.losses[0], total) <= kLossTolerance);
    CHECK(relative_error(actual.gradient, expected.gradient) <= tolerance(DType::f32));

    CtcLossCall empty(rig, seeded_ctc({}, {4, 0, 4, 0}, DType::f32), DType::f32);
    empty.results = {.losses = call.results.losses, .reduction = reduction};
    CHECK(empty.run().losses[0] == 0);
  }
}

TEST_CASE("ctc_loss survives paths far less likely than others, and large logits") {
  check_against_reference(seeded_ctc({}, {40, 2, 6, 12}, DType::f32, 300));
  CtcCase example = seeded_ctc(kLogits, {20, 2, 6, 5}, DType::f32);
  for (double& score : example.scores.values) score = static_cast<float>(score + 1e5);
  check_against_reference(example);
}

TEST_CASE("repeated labels need a frame between them") {
  Rig rig(test_device());
  CtcLossCall call(rig, uniform(2, 2, {1, 1}), DType::f32);
  CHECK(call.run().losses[0] == INFINITY);
  CHECK(call.run().gradient.values == List(4, 0));
  call.results.zero_infinity = true;
  CHECK(call.run().losses[0] == 0);
  CHECK(log_error(outcome_of(uniform(3, 3, {1, 1})).losses[0], 2.0794415) <= kLossTolerance);
}

TEST_CASE("empty labels, no frames, and frames beyond the length") {
  const CtcOutcome empty = outcome_of(uniform(3, 3, {}));
  CHECK(log_error(empty.losses[0], 2.0794415) <= kLossTolerance);
  CHECK(relative_error(empty.gradient, Tensor({3, 1, 2}, {-.5, .5, -.5, .5, -.5, .5})) <= 1e-6);
  CHECK(outcome_of(uniform(3, 0, {})).losses[0] == 0);
  CHECK(outcome_of(uniform(3, 0, {1})).losses[0] == INFINITY);
  const List padded = outcome_of(uniform(4, 2, {1})).gradient.values;
  CHECK(List(padded.begin() + 4, padded.end()) == List(4, 0));
}

TEST_CASE("an impossible class has no share, and NaN stays in its own sample") {
  for (const CtcParams& params : {CtcParams{}, kLogits}) {
    for (const double mask : List{-INFINITY, -3e38, -1e9}) {
      CtcCase example = seeded_ctc(params, {12, 2, 4, 3, false}, DType::f32);
      for (int frame = 0; frame < 12; frame += 2) example.scores[example.offset(0, frame) + frame / 2 % 4] = mask;
      check_against_reference(example);
      if (mask < -0x1p90) CHECK(outcome_of(example).gradient[0] == 0);
    }
    for (const double wild : List{NAN, INFINITY}) {
      CtcCase example = seeded_ctc(params, {6, 2, 4, 0, false}, DType::f32);
      example.labels = {{1, 2, 3}, {2}};
      const CtcOutcome clean = outcome_of(example);
      example.scores[example.offset(0, 5) + 1] = wild;
      const CtcOutcome actual = outcome_of(example);
      CHECK(std::isnan(actual.losses[0]));
      CHECK(std::isnan(actual.gradient[0]));
      CHECK(actual.losses[1] == clean.losses[1]);
      CHECK(actual.gradient[4] == clean.gradient[4]);
    }
  }
}

TEST_CASE("a bad label or length is an error on the CPU, and NaN without a gradient on a GPU") {
  const CtcCase example = seeded_ctc({}, {4, 2, 3, 1, false}, DType::f32);
  const auto check_refused = [&](ConstView& (*field)(CtcLossCall&), double value, const char* message) {
    for (const bool concatenated : {false, true}) {
      INFO(std::string(message), ": ", value);
      Rig rig(test_device());
      CtcLossCall call(rig, example, DType::f32, concatenated);
      Tensor changed = rig.read(field(call));
      changed[1] = value;
      field(call) = rig.input(changed, DType::i64);
      if (!test_device().is_cuda()) {
        CHECK_FAILS(call.run(), message);
        continue;
      }
      const CtcOutcome actual = call.run();
      CHECK(log_error(actual.losses[0], expected_ctc(example).losses[0]) <= kLossTolerance);
      CHECK(std::isnan(actual.losses[1]));
      CHECK(List(&actual.gradient.values[3], &actual.gradient.values[6]) == List(3, 0));
    }
  };
  for (const double label : {3.0, -1.0, 0.0, 0x1p32 + 1}) {
    check_refused([](CtcLossCall& call) -> ConstView& { return call.labels.labels; }, label, "sample 1 has the label");
  }
  for (const double length : {-1.0, 5.0, 0x1p32 + 1}) {
    check_refused([](CtcLossCall& call) -> ConstView& { return call.labels.lengths; }, length, "label_lengths[1] is");
    check_refused([](CtcLossCall& call) -> ConstView& { return call.input.lengths; }, length, "input_lengths[1] is");
  }
  CHECK_FAILS(ctc_loss_scratch_bytes(test_device(), {.blank = 3}, {4, 2, 3}, 1), "blank is 3");
  CHECK_FAILS(ctc_loss_scratch_bytes(test_device(), {}, {4, 3}, 1), "expected [frames, batch, classes]");
}

TEST_CASE("the CTC gradient repeats bit for bit, and reports an f16 overflow") {
  const CtcCase example = seeded_ctc(kLogits, {60, 3, 4, 20}, DType::f16);
  Rig rig(test_device().is_cuda() ? test_device() : cpu_device(5));
  const List first = outcome_of(example).gradient.values;
  for (int run = 0; run < 3; ++run) CHECK(CtcLossCall(rig, example, DType::f32).run().gradient.values == first);
  CtcLossCall call(rig, example, DType::f16);
  call.launch();
  CHECK(!rig.overflowed());
  call.gradient.weights = rig.input(Tensor(Shape{3}, 1e6));
  call.launch();
  CHECK(rig.overflowed());
}

TEST_SUITE("slow") {
  TEST_CASE("ctc_loss keeps its precision over 8,000 frames" * doctest::skip()) {
    check_against_reference(seeded_ctc(kLogits, {8000, 1, 30, 1500}, DType::f32));
  }

  TEST_CASE("CTC reaches beyond 2^31 elements" * doctest::skip()) {
    // Only the last sample has frames. Its logits are all 0, but for its label at the last frame.
    constexpr int64_t kBatch = 1025, kFrames = 2, kClasses = 1 << 20, kLabel = kClasses - 1;
    const CtcParams params{CtcScores::logits, CtcLayout::batch_first};
    const Shape shape{kBatch, kFrames, kClasses};
    Rig rig(test_device());
    const Buffer scores(test_device(), 2 * shape.count()), gradient(test_device(), 2 * shape.count());
    const BFloat16 high = from_float<BFloat16>(64);
    zero(rig.queue(), scores.as<BFloat16>() + shape.count() - kFrames * kClasses, 2 * kFrames * kClasses);
    copy(rig.queue(), scores.as<BFloat16>() + shape.count() - 1, &high, sizeof(high));
    Tensor lengths(Shape{kBatch});
    lengths[kBatch - 1] = kFrames;
    const CtcInput input{{scores.data(), DType::bf16, shape}, rig.input(lengths, DType::i64)};
    const CtcLabels labels{rig.input(Tensor({kBatch, 1}, kLabel), DType::i64),
                           rig.input(Tensor(Shape{kBatch}, 1), DType::i64), 1};
    const CtcLossResults results{rig.output(DType::f32, {kBatch}),
                                 rig.output(DType::f32, ctc_occupancy_shape(params, shape, 1))};
    rig.reserve_scratch(ctc_gradient_scratch_bytes(test_device(), params, shape) + (1 << 20));
    ctc_loss(rig.queue(), params, input, labels, results);
    CHECK(log_error(rig.read(results.losses)[kBatch - 1], std::log(kClasses / 2)) <= kLossTolerance);
    ctc_gradient(rig.queue(), params, input, labels, {results.occupancy, {}, {gradient.data(), DType::bf16, shape}});
    CHECK(rig.read({gradient.as<BFloat16>() + shape.count() - kClasses - 1, DType::bf16, {1}})[0] == -0.5);
    const CtcDecoded decoded{rig.output(DType::i64, {kBatch, kFrames}), rig.output(DType::i64, {kBatch}),
                             results.losses};
    ctc_greedy(rig.queue(), params, input, decoded);
    CHECK(rig.read(decoded.labels)[(kBatch - 1) * kFrames] == kLabel);
  }
}

}  // namespace
}  // namespace ws::testing
