#include "kernels/conv_transpose/conv_transpose.h"

#include <random>

#include "tests/reference/conv_transpose.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TransposedFilter pack(const ConvTransposeParams& params, DType dtype, const Tensor& weight, const Tensor& bias) {
  const std::vector<float> weights = weight.floats(), biases = bias.floats();
  return pack_transposed_filter(test_device(), dtype, params, {weights.data(), DType::f32, weight.shape},
                                {biases.empty() ? nullptr : biases.data(), DType::f32, bias.shape});
}

Tensor run(Rig& rig, DType dtype, const TransposedFilter& filter, const Tensor& input) {
  const View output = rig.output(dtype, conv_transpose_shape(filter, input.shape));
  rig.reserve_scratch(conv_transpose_scratch_bytes(filter, test_device(), input.shape));
  conv_transpose(rig.queue(), filter, rig.input(input, dtype), output);
  return rig.read(output);
}

void check_against_reference(Rig& rig, DType dtype, const Shape& shape, int outputs,
                             const ConvTransposeParams& params) {
  const Window& window = params.window;
  const Tensor input = random_tensor(shape, 1, dtype), bias = random_tensor({outputs}, 3);
  const Tensor weight = random_tensor({shape[3], outputs / params.groups, window.y.size, window.x.size}, 2, dtype);
  const auto extent = [](int64_t inputs, const WindowAxis& axis, int extra) {
    return (inputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1 + extra - axis.pad_before - axis.pad_after;
  };
  const Tensor expected =
      reference::conv_transpose(input, weight, bias, reference_axis(window.y), reference_axis(window.x),
                                extent(shape[1], window.y, params.extra_y), extent(shape[2], window.x, params.extra_x),
                                activation_name(params.activation));
  CHECK(relative_error(run(rig, dtype, pack(params, dtype, weight, bias), input), expected) <= tolerance(dtype));
}

TEST_CASE("conv_transpose agrees with the reference") {
  struct Case {
    std::string name;
    Shape input;
    int outputs;
    ConvTransposeParams params;
  };
  const Case cases[] = {
      {"2x2", {2, 3, 5, 24}, 24, {square_window(2, 2), 1, Activation::relu}},
      {"2x2 to one channel", {1, 4, 9, 24}, 1, {square_window(2, 2), 1, Activation::hard_swish}},
      {"4x4", {1, 4, 5, 8}, 8, {square_window(4, 2, 1)}},
      {"3x3", {1, 3, 4, 5}, 3, {.window = square_window(3, 2, 1), .extra_y = 1, .extra_x = 1}},
      {"depthwise", {2, 3, 4, 8}, 8, {square_window(4, 2, 1), 8}},
      {"groups", {1, 3, 3, 4}, 16, {square_window(2, 2), 2}},
      {"empty batch", {0, 3, 3, 4}, 4, {square_window(2, 2)}},
  };
  for (const Case& example : cases) {
    INFO(example.name);
    for_each_storage([&](Rig& rig, DType dtype) {
      check_against_reference(rig, dtype, example.input, example.outputs, example.params);
    });
  }
  if (test_device().is_cuda()) return;
  Rig rig(test_device());
  check_against_reference(rig, DType::f32, {2, 21, 70, 4}, 40, {square_window(4, 2, 1)});   // Many bands.
  check_against_reference(rig, DType::f32, {1, 30, 28, 16}, 16, {square_window(6, 2, 2)});  // As Winograd.
}

TEST_CASE("conv_transpose agrees with the reference on seeded random windows") {
  std::mt19937 random(3);
  const auto pick = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  for (int round = 0; round < (test_device().is_cuda() ? 10 : 200); ++round) {
    INFO("round ", round);
    const auto axis = [&] { return WindowAxis{pick(1, 5), pick(1, 4), pick(1, 3), pick(-5, 2), pick(-5, 1)}; };
    const int groups = pick(1, 3);
    Rig rig(test_device());
    check_against_reference(rig, DType::f32, {pick(1, 2), pick(4, 6), pick(4, 6), int64_t{groups} * pick(1, 4)},
                            groups * pick(1, 3),
                            {{axis(), axis()}, groups, Activation::silu, Padding::given, pick(0, 2), pick(0, 2)});
  }
}

TEST_CASE("conv_transpose cuts its output to a given size") {
  Rig rig(test_device());
  const Tensor input({1, 1, 2, 1}, {1, 10}), weight({1, 1, 1, 3}, {1, 2, 3});
  const auto line = [&](Padding padding, int width) {
    const ConvTransposeParams params{.window = {{}, {3, 2}}, .padding = padding, .width = width};
    return run(rig, DType::f32, pack(params, DType::f32, weight, {}), input).values;
  };
  CHECK(line(Padding::given, 0) == std::vector<double>{1, 2, 13, 20, 30});
  CHECK(line(Padding::same_upper, 0) == std::vector<double>{1, 2, 13, 20});
  CHECK(line(Padding::same_lower, 0) == std::vector<double>{2, 13, 20, 30});
  CHECK(line(Padding::given, 4) == std::vector<double>{2, 13, 20, 30});
  CHECK(line(Padding::given, 7) == std::vector<double>{1, 2, 13, 20, 30, 0, 0});
}

TEST_CASE("conv_transpose keeps infinity out of the gaps, flags f16 overflow and refuses bad calls") {
  Rig rig(test_device());
  const Tensor weight({1, 1, 1, 1}, 100), input({1, 1, 2, 1}, {INFINITY, 1000});
  const ConvTransposeParams params{square_window(1, 2)};
  CHECK(run(rig, DType::f32, pack(params, DType::f32, weight, {}), input)[1] == 0);
  CHECK(run(rig, DType::f16, pack(params, DType::f16, weight, {}), Tensor({1, 1, 1, 1}, 1000))[0] == 65504);
  CHECK(rig.overflowed());
  CHECK_FAILS(pack({square_window(1, 65)}, DType::f32, weight, {}), "stride is 65, expected at most 64");
  CHECK_FAILS(pack({square_window(1), 2}, DType::f32, weight, {}), "groups is 2");
  CHECK_FAILS(conv_transpose_shape(pack({square_window(1, 1, 1)}, DType::f32, weight, {}), input.shape),
              "input height is 1 and gives -1 outputs");
}

}  // namespace
}  // namespace ws::testing
