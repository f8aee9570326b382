#include "kernels/lstm/lstm.h"

#include "tests/reference/elementwise.h"
#include "tests/reference/lstm.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

using reference::Lstm;

struct Sizes {
  int64_t steps, batch, hidden;
  LstmDirection direction = LstmDirection::bidirectional;
};

// With `optionals`: lengths from 0 to all the steps, and an initial state.
Lstm seeded(const Sizes& sizes, DType dtype, bool optionals) {
  const int64_t directions = sizes.direction == LstmDirection::bidirectional ? 2 : 1, hidden = sizes.hidden;
  Lstm example{random_tensor({sizes.steps, sizes.batch, directions * 4 * hidden}, 1, dtype),
               random_tensor({directions, 4 * hidden, hidden}, 2, dtype, 1 / std::sqrt(hidden)),
               sizes.direction == LstmDirection::reverse};
  if (!optionals) return example;
  example.lengths = Tensor({sizes.batch});
  for (int64_t i = 0; i < sizes.batch; ++i) {
    example.lengths[i] = static_cast<double>(sizes.steps - i * 5 % (sizes.steps + 1));
  }
  example.initial_h = random_tensor({directions, sizes.batch, hidden}, 3, dtype, 0.5);
  example.initial_c = random_tensor({directions, sizes.batch, hidden}, 4, dtype);
  return example;
}

Tensor swap_axes(const Tensor& tensor) {
  if (tensor.shape.rank() == 0) return tensor;
  const int64_t a = tensor.shape[0], b = tensor.shape[1], width = tensor.shape[2];
  Tensor swapped({b, a, width});
  for (int64_t i = 0; i < a * b * width; ++i) {
    swapped[(i / width % b * a + i / width / b) * width + i % width] = tensor[i];
  }
  return swapped;
}

LstmWeights pack(const Lstm& example, LstmDirection direction, DType dtype) {
  const std::vector<float> values = example.recurrent.floats();
  return pack_lstm(test_device(), dtype, direction, {values.data(), DType::f32, example.recurrent.shape});
}

// Takes and gives time-major tensors. Packed sequences lie where the batch-major ones would.
Lstm::Result run_lstm(Rig& rig, DType dtype, const Lstm& example, LstmDirection direction, LstmLayout layout) {
  const LstmWeights weights = pack(example, direction, dtype);
  const auto turned = [&](const Tensor& each) { return layout == LstmLayout::time_major ? each : swap_axes(each); };
  const int64_t steps = example.gates.shape[0], batch = example.gates.shape[1];
  Tensor gates = turned(example.gates), starts;
  const Shape unpacked = lstm_output_shape(weights, gates.shape), state = lstm_state_shape(weights, layout, batch);
  if (layout == LstmLayout::packed) {
    gates.shape = {1, 1, batch * steps, gates.shape[2]};
    starts = Tensor({batch});
    for (int64_t i = 0; i < batch; ++i) starts[i] = static_cast<double>(i * steps);
  }
  const LstmTensors io{rig.input(gates, dtype),
                       rig.input(example.lengths, DType::i64),
                       rig.input(starts, DType::i64),
                       rig.input(turned(example.initial_h), dtype),
                       rig.input(turned(example.initial_c), dtype),
                       rig.output(dtype, lstm_output_shape(weights, gates.shape)),
                       rig.output(dtype, state),
                       rig.output(dtype, state)};
  rig.reserve_scratch(lstm_scratch_bytes(weights, batch));
  lstm(rig.queue(), weights, layout, io);
  return {turned({unpacked, rig.read(io.output).values}), turned(rig.read(io.final_h)), turned(rig.read(io.final_c))};
}

void check_against_reference(Rig& rig, DType dtype, const Sizes& sizes, LstmLayout layout, bool optionals) {
  INFO(sizes.steps, " steps, batch ", sizes.batch, ", hidden ", sizes.hidden, ", layout ", static_cast<int>(layout));
  const Lstm example = seeded(sizes, dtype, optionals);
  const Lstm::Result actual = run_lstm(rig, dtype, example, sizes.direction, layout), expected = example.run();
  // One rounding for the result, and one for the h that led to it.
  CHECK(relative_error(actual.output, expected.output) <= 2 * tolerance(dtype));
  CHECK(relative_error(actual.final_h, expected.final_h) <= 2 * tolerance(dtype));
  CHECK(relative_error(actual.final_c, expected.final_c) <= 2 * tolerance(dtype));
  CHECK_FALSE(rig.overflowed());
}

TEST_CASE("lstm agrees with the reference") {
  for_each_storage([](Rig& rig, DType dtype) {
    for (const Sizes& sizes : {Sizes{7, 1, 3, LstmDirection::forward}, Sizes{6, 11, 21}, Sizes{2, 101, 5},
                               Sizes{5, 2, 48, LstmDirection::reverse}}) {
      check_against_reference(rig, dtype, sizes, LstmLayout::time_major, false);
      for (const LstmLayout layout : {LstmLayout::time_major, LstmLayout::batch_major, LstmLayout::packed}) {
        check_against_reference(rig, dtype, sizes, layout, true);
      }
    }
  });
}

TEST_CASE("lstm with many units, which threads share and shared memory cannot hold") {
  Rig rig(test_device());
  check_against_reference(rig, DType::f16, {4, 1, 256, LstmDirection::forward}, LstmLayout::time_major, true);
  check_against_reference(rig, DType::f32, {2, 1, 1030, LstmDirection::reverse}, LstmLayout::batch_major, true);
}

TEST_CASE("lstm gives hand-computed values, saturates, and keeps NaN") {
  Rig rig(test_device());
  const auto run = [&](const std::vector<double>& gates) {
    const Lstm example{Tensor({2, 1, 4}, gates), Tensor({1, 4, 1})};
    return run_lstm(rig, DType::f32, example, LstmDirection::forward, LstmLayout::time_major);
  };
  // The first step writes 1 into c. The second keeps half of it, and shows half of its tanh.
  const Lstm::Result result = run({1e30, 1e30, 0, 1e30, -1e30, 0, 0, 7});
  CHECK(relative_error(result.output, Tensor({2, 1, 1}, {std::tanh(1.0), std::tanh(0.5) / 2})) <= 1e-6);
  CHECK(std::isnan(run({0, 0, 0, NAN, 0, 0, 0, 0}).output[1]));
}

TEST_CASE("lstm clamps lengths, takes empty input and checks its arguments") {
  Rig rig(test_device());
  Lstm example = seeded({3, 2, 4}, DType::f32, true), clamped = example;
  example.lengths.values = {-5, 1e12};
  clamped.lengths.values = {0, 3};
  const auto run = [&](const Lstm& each) {
    return run_lstm(rig, DType::f32, each, LstmDirection::bidirectional, LstmLayout::time_major);
  };
  CHECK(relative_error(run(example).output, clamped.run().output) <= tolerance(DType::f32));
  CHECK(run(seeded({3, 0, 4}, DType::f32, false)).output.empty());
  CHECK(run(seeded({0, 1, 4}, DType::f32, false)).final_h.values == std::vector<double>(8));
  CHECK_FAILS(pack(example, LstmDirection::forward, DType::f32), "expected f32 [1, 16, 4]");
  example.gates = Tensor({3, 2, 16});
  CHECK_FAILS(run(example), "expected 32 channels");
}

TEST_CASE("the lstm layer") {
  const Lstm example = seeded({4, 3, 6}, DType::f32, true);
  const Tensors inputs{example.gates, example.lengths, example.initial_h, example.initial_c};
  ModelFile model;
  model.add_tensor("r", example.recurrent.shape, example.recurrent.floats());
  model.graph = {
      {{"gates", {4, 3, 48}, DType::f32},
       {"lengths", {3}, DType::i64},
       {"h0", {2, 3, 6}, DType::f32},
       {"c0", {2, 3, 6}, DType::f32}},
      {{"lstm",
        "lstm",
        {"gates", "lengths", "h0", "c0"},
        {"y", "h", "c"},
        {{"direction", "bidirectional"}, {"lengths", 1}, {"initial_h", 1}, {"initial_c", 1}, {"final_state", 1}},
        {{"weight", "r"}}}},
      {"y", "h", "c"}};
  Context context = make_context(model);
  const Tensors outputs = run_model(context, inputs);
  // Outputs come back with their last axis second.
  const auto turned = [](Tensor each) {
    const Shape shape = each.shape;
    each.shape = {shape[0], shape[1], 1, shape[2]};
    return Tensor({shape[0], shape[2], shape[1]}, reference::channels_first(each).values);
  };
  const Lstm::Result expected = example.run();
  CHECK(relative_error(outputs[0], turned(expected.output)) <= tolerance(DType::f32));
  CHECK(relative_error(outputs[2], turned(expected.final_c)) <= tolerance(DType::f32));
}

}  // namespace
}  // namespace ws::testing
