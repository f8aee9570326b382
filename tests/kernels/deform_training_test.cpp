#include <algorithm>

#include "tests/support/deform_training_call.h"
#include "tests/support/hopper_gpu.h"

namespace ws::testing {
namespace {

using Gradients = reference::DeformGradients;

const ConvParams kSame{square_window(3, 1, 1)};
constexpr Tensor Gradients::*kResults[] = {&Gradients::input, &Gradients::offsets, &Gradients::mask, &Gradients::weight,
                                           &Gradients::bias};
constexpr View DeformGradients::*kViews[] = {&DeformGradients::input, &DeformGradients::offsets, &DeformGradients::mask,
                                             &DeformGradients::weight, &DeformGradients::bias};

struct Seeded {
  Seeded(const ConvCase& example, DType dtype)
      : params(example.params),
        dtype(dtype),
        conv(seeded_conv(example, dtype)),
        output_gradient(random_tensor(conv.output_shape(), 7, dtype)) {}

  DeformTrainingCall on(Rig& rig) const { return {rig, params, conv, output_gradient, dtype}; }
  Gradients expected() const { return reference::deform_gradients(conv, output_gradient); }

  ConvParams params;
  DType dtype;
  reference::Conv conv;
  Tensor output_gradient;
};

// Ones everywhere, one output, and no offsets.
Seeded ones_case(const Shape& input, DType dtype = DType::f32) {
  Seeded ones({"", {0, 1, 1, input[3]}, 1, kSame, false, false, 1, 0, false}, dtype);
  ones.conv.input = Tensor(input, 1);
  ones.conv.weight = Tensor(ones.conv.weight.shape, 1);
  ones.conv.offsets = Tensor({input[0], input[1], input[2], 18});
  ones.output_gradient = Tensor(ones.conv.output_shape(), 1);
  return ones;
}

// How many taps of a padded 3x3 window lie on the image: 9 inside, 6 on edges and 4 in corners.
Tensor taps_on_image(const Shape& shape, double factor) {
  const auto along = [](int64_t i, int64_t extent) { return i == 0 || i == extent - 1 ? 2.0 : 3.0; };
  return reference::tabulate(
      shape, [&](int64_t, int64_t y, int64_t x, int64_t) { return factor * along(y, shape[1]) * along(x, shape[2]); });
}

void check_close(const Gradients& actual, const Gradients& expected, DType dtype) {
  CHECK(relative_error(actual.input, expected.input) <= tolerance(dtype));
  CHECK(relative_error(actual.offsets, expected.offsets) <= tolerance(dtype));
  if (!expected.mask.empty()) CHECK(relative_error(actual.mask, expected.mask) <= tolerance(dtype));
  CHECK(relative_error(actual.weight, expected.weight) <= tolerance(dtype));
  CHECK(relative_error(actual.bias, expected.bias) <= tolerance(dtype));
}

const ConvCase kCases[] = {
    {"v2", {2, 4, 5, 16}, 24, kSame, true, false, 1},
    {"v1, dilated, four offset groups", {1, 5, 4, 32}, 8, {square_window(3, 1, 2, 2)}, false, false, 4, 2, false},
    {"odd channels", {1, 5, 6, 7}, 5, kSame, true, false, 1},
    {"groups across offset groups", {1, 5, 5, 48}, 12, {square_window(3, 2, 1), 3}, true, false, 2},
    {"uneven window", {2, 6, 9, 6}, 4, {{{2, 1, 2, 0, 1}, {3, 2, 1, 2, 0}}, 2}, true, false, 3},
    {"two bundles across three offset groups", {1, 3, 4, 144}, 144, {square_window(2), 18}, true, false, 3, 1},
    {"more outputs than a tile", {1, 3, 4, 8}, 152, {square_window(2)}, true, false, 1, 1},
    {"depthwise", {2, 4, 5, 48}, 48, {square_window(3, 1, 1), 48}, true, false, 2},
    {"odd depthwise, each channel with its offsets", {1, 4, 5, 3}, 3, {square_window(3, 1, 1), 3}, true, false, 3},
    {"two outputs for each channel", {1, 4, 4, 6}, 12, {square_window(3, 1, 1), 6}, true, false, 1},
    {"more channels than a run", {1, 1, 3, 1032}, 1, {}, true, false, 1, 0.5},
    {"depthwise, more channels than a run", {1, 1, 3, 1032}, 1032, {{}, 1032}, true, false, 1, 0.5},
    {"wild offsets", {1, 9, 9, 8}, 8, kSame, true, false, 1, 16},
    {"zero offsets, which sample at exactly -1", {1, 4, 4, 8}, 8, kSame, true, false, 1, 0},
    {"one pixel", {1, 1, 1, 8}, 8, kSame, true, false, 1, 0.5},
};

TEST_CASE("the reference's deformable gradients agree with finite differences") {
  Seeded seeded({"", {1, 4, 3, 4}, 4, {{{2, 1, 2, 1, 1}, {3, 2, 1, 2, 1}}, 2}, true, false, 2, 1}, DType::f32);
  reference::Conv& conv = seeded.conv;
  std::fill_n(conv.offsets.values.begin(), 48, 0.0);  // On the kinks, where only the slope to the right agrees.
  const auto loss = [&] {
    const Tensor output = conv.output();
    double sum = 0;
    for (int64_t i = 0; i < output.shape.count(); ++i) sum += output[i] * seeded.output_gradient[i];
    return sum;
  };
  const Gradients expected = seeded.expected();
  const double base = loss(), step = 1e-6;
  Tensor* const tensors[] = {&conv.input, &conv.offsets, &conv.mask, &conv.weight, &conv.bias};
  for (int which = 0; which < 5; ++which) {
    Tensor &tensor = *tensors[which], slopes(tensor.shape);
    for (int64_t i = 0; i < tensor.shape.count(); ++i) {
      const double kept = std::exchange(tensor[i], tensor[i] + step);
      slopes[i] = (loss() - base) / step;
      tensor[i] = kept;
    }
    CHECK(relative_error(slopes, expected.*kResults[which]) <= 1e-7);
  }
}

TEST_CASE("deform_conv with plain weights, and its gradients, agree with the reference") {
  for (const ConvCase& example : kCases) {
    INFO(example.name);
    for_each_storage([&](Rig& rig, DType dtype) {
      const Seeded seeded(example, dtype);
      const DeformTrainingCall call = seeded.on(rig);
      CHECK(relative_error(call.forward(), seeded.conv.output()) <= tolerance(dtype));
      check_close(call.backward(), seeded.expected(), dtype);
    });
  }
}

TEST_CASE("plain weights and their gradients are right on the Hopper path") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  for (const int groups : {1, 16}) {
    const Seeded seeded({"", {1, 5, 6, 128}, 128, {square_window(2), groups}, true, false, 1, 1}, DType::bf16);
    Rig rig(gpu.device());
    const DeformTrainingCall call = seeded.on(rig);
    CHECK(relative_error(call.forward(), seeded.conv.output()) <= tolerance(DType::bf16));
    check_close(call.backward(), seeded.expected(), DType::bf16);
  }
}

TEST_CASE("pack_deformable_filter bundles narrow groups, with the same results") {
  for (const ConvCase& example : kCases) {
    if (example.params.groups == 1) continue;
    INFO(example.name);
    Rig rig(test_device());
    const reference::Conv conv = seeded_conv(example, DType::f16);
    ConvCall call(rig, example.params, conv, DType::f16);
    const std::vector<float> weight = conv.weight.floats(), bias = conv.bias.floats();
    call.filter = pack_deformable_filter(test_device(), DType::f16, example.params,
                                         {weight.data(), DType::f32, conv.weight.shape},
                                         {bias.data(), DType::f32, conv.bias.shape});
    CHECK((call.filter.depthwise.data() || call.filter.params.groups < example.params.groups));
    CHECK(relative_error(call.run(), conv.output()) <= tolerance(DType::f16));
  }
}

TEST_CASE("plain weights take a residual and an activation, and f32 or 16-bit parameters") {
  for (const int groups : {1, 8}) {
    Seeded seeded({"", {1, 4, 4, 8}, 8, {kSame.window, groups, Activation::relu}, true, true, 1}, DType::bf16);
    seeded.conv.bias = rounded(seeded.conv.bias, DType::bf16);
    Rig rig(test_device());
    DeformTrainingCall call = seeded.on(rig);
    call.weights = {rig.input(seeded.conv.weight), rig.input(seeded.conv.bias, DType::bf16)};
    CHECK(relative_error(call.forward(), seeded.conv.output()) <= tolerance(DType::bf16));
    CHECK_FAILS(call.backward(), "the backward pass takes no activation");
  }
}

TEST_CASE("deformable gradients do not depend on how rows are cut into chunks") {
  for (const int groups : {1, 8}) {
    for (const DType dtype : {DType::f32, DType::f16}) {
      const Seeded seeded({"", {3, 5, 4, 8}, 8, {kSame.window, groups}, true, false, 2, 1}, dtype);
      for (const int rows : {3, 20, 45}) {
        INFO(groups, " groups, ", rows, " rows");
        Rig rig(test_device());
        check_close(seeded.on(rig).backward(rows), seeded.expected(), dtype);
      }
    }
  }
}

TEST_CASE("deformable gradients are right over a long chunk, on any number of threads") {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Seeded seeded({"", {2, 23, 21, 24}, 8, {square_window(2)}, true, false, 1}, dtype);
    for (const int workers : {1, 9}) {
      Device device = test_device();
      device.workers = workers;
      Rig rig(device);
      check_close(seeded.on(rig).backward(), seeded.expected(), dtype);
    }
  }
}

TEST_CASE("each deformable gradient may be asked for alone, and repeats bit for bit") {
  for (const int groups : {1, 16}) {
    Seeded seeded({"", {2, 6, 6, 16}, 16, {kSame.window, groups}, true, false, 1}, DType::f32);
    Rig rig(test_device());
    const Gradients together = seeded.on(rig).backward();
    for (int wanted = 0; wanted < 5; ++wanted) {
      INFO(groups, " groups, gradient ", wanted);
      DeformTrainingCall call = seeded.on(rig);
      for (int other = 0; other < 5; ++other) {
        if (other != wanted) call.gradients.*kViews[other] = {};
      }
      CHECK((call.backward().*kResults[wanted]).values == (together.*kResults[wanted]).values);
    }
  }
}

TEST_CASE("the slope at the border is the one to the right") {
  const ConvParams params{{{}, {1, 1, 1, 0, 3}}};
  reference::Conv conv{{}, {1, 1, 1, 0, 3}, 1, "identity", Tensor({1, 1, 2, 1}, {4, 8}), Tensor({1, 1, 1, 1}, 1)};
  conv.offsets = Tensor({1, 1, 5, 2}, {0, -1, 0, -1, 0, -1, 0, -1, -1, -3.5});  // x is -1, 0, 1, 2 and 0.5.
  for_each_storage([&](Rig& rig, DType dtype) {
    const Gradients result = DeformTrainingCall(rig, params, conv, Tensor({1, 1, 5, 1}, 1), dtype).backward();
    CHECK(result.offsets.values == std::vector<double>{0, 4, -4, 4, -8, -8, 0, 0, 6, 0});
    CHECK(result.input.values == std::vector<double>{1, 1});
    CHECK(result.weight.values == std::vector<double>{12});
  });
}

TEST_CASE("training takes any batch size") {
  for (const int64_t batch : {33, 37, 80}) {
    Rig rig(test_device());
    const DeformTrainingCall call = ones_case({batch, 4, 4, 2}).on(rig);
    CHECK(call.forward().values == taps_on_image({batch, 4, 4, 1}, 2).values);
    CHECK(call.backward().input.values == taps_on_image({batch, 4, 4, 2}, 1).values);
  }
}

TEST_CASE("the ones case gives the values of ONNX's DeformConv, and with a mask those of mmcv's") {
  Seeded ones = ones_case({1, 3, 3, 1});
  Rig rig(test_device());
  CHECK(ones.on(rig).forward().values == std::vector<double>{4, 6, 4, 6, 9, 6, 4, 6, 4});
  ones.conv.mask = Tensor({1, 3, 3, 9}, 0.5);
  CHECK(ones.on(rig).forward().values == std::vector<double>{2, 3, 2, 3, 4.5, 3, 2, 3, 2});
}

TEST_CASE("an empty batch has an empty output, and zero gradients for weight and bias") {
  for (const int groups : {1, 2}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const auto call = Seeded({"", {0, 5, 5, 2}, 2, {square_window(3), groups}, true, false, 1}, dtype).on(rig);
      CHECK(call.forward().shape == Shape{0, 3, 3, 2});
      const Gradients result = call.backward();
      CHECK(result.weight.values == std::vector<double>(36 / groups));
      CHECK(result.bias.values == std::vector<double>(2));
    });
  }
}

TEST_CASE("positions that are huge or not finite have no gradient") {
  for (const int groups : {1, 8}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      Seeded seeded({"", {1, 3, 3, 8}, 8, {kSame.window, groups}, false, false, 1}, dtype);
      reference::Conv& conv = seeded.conv;
      conv.input = Tensor(conv.input.shape, INFINITY);  // No pixel may be touched, even with a weight of zero.
      conv.mask = Tensor(conv.mask.shape, NAN);
      const double offsets[] = {NAN, INFINITY, -INFINITY, 1e30, -3e9, 3e9, 60000};
      for (int64_t tap = 0; tap < 81; ++tap) conv.offsets[2 * tap + tap % 2] = offsets[tap % 7];
      const DeformTrainingCall call = seeded.on(rig);
      const auto is_zero = [](const Tensor& tensor) { return tensor.values == Tensor(tensor.shape).values; };
      CHECK(is_zero(call.forward()));
      const Gradients result = call.backward();
      for (int which = 0; which < 4; ++which) CHECK(is_zero(result.*kResults[which]));
    });
  }
}

TEST_CASE("gradients keep the fractions of positions beyond the reach of f16") {
  Seeded seeded({"", {1, 1, 2100, 2}, 1, {}, false, false, 1, 0.3}, DType::f16);
  seeded.conv.weight = Tensor({1, 2, 1, 1}, {1, -0.5});  // The samples' gradients are then exact in f16.
  Rig rig(test_device());
  check_close(seeded.on(rig).backward(), seeded.expected(), DType::f16);

  // f32 offsets, and all samples in one cell.
  for (int64_t x = 0; x < 2100; ++x) seeded.conv.offsets[2 * x + 1] = 2000.25 - static_cast<double>(x);
  DeformTrainingCall call = seeded.on(rig);
  call.inputs.deformation = {rig.input(seeded.conv.offsets), rig.input(seeded.conv.mask)};
  call.gradients.offsets = rig.output(DType::f32, seeded.conv.offsets.shape);
  call.gradients.mask = rig.output(DType::f32, seeded.conv.mask.shape);
  check_close(call.backward(), seeded.expected(), DType::f16);
}

TEST_CASE("every f16 gradient reports an overflow") {
  Seeded ones = ones_case({1, 3, 3, 8}, DType::f16);
  ones.conv.mask = Tensor({1, 3, 3, 9}, 1);
  for (const double size : {1.0, 30000.0}) {
    ones.output_gradient = Tensor(ones.output_gradient.shape, size);
    for (const auto wanted : kViews) {
      Rig rig(test_device());
      DeformTrainingCall call = ones.on(rig);
      const View view = std::exchange(call.gradients, {}).*wanted;
      call.gradients.*wanted = view;
      call.backward();
      CHECK(rig.overflowed() == (size > 1));
    }
  }
}

TEST_CASE("the backward pass's scratch is bounded, and never falls as the input grows") {
  const auto bytes = [](DType dtype, int64_t batch, int64_t height) {
    return deform_conv_backward_scratch_bytes(test_device(), kSame, dtype, {batch, height, 168, 256}, {256, 256, 3, 3},
                                              {batch, height, 168, 18});
  };
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (int64_t size = 1; size < 120; ++size) {
      CHECK(bytes(dtype, size, 3) >= bytes(dtype, size - 1, 3));
      CHECK(bytes(dtype, 5, size + 1) >= bytes(dtype, 5, size));
    }
    CHECK(bytes(dtype, 200, 100) == bytes(dtype, 8000, 100));
    CHECK(bytes(dtype, 8, 100) < size_of(dtype) * 8 * 100 * 168 * 256 * 9 / 4);
  }
}

TEST_CASE("training calls say what is wrong with their tensors") {
  Rig rig(test_device());
  const DeformTrainingCall good = ones_case({1, 3, 3, 4}).on(rig);
  CHECK_FAILS(good.launch_forward(), "scratch has 0 bytes");
  CHECK_FAILS(good.launch_backward(), "scratch has 0 bytes");
  const auto changed = [&](const auto& change) {
    DeformTrainingCall call = good;
    change(call);
    return call;
  };
  CHECK_FAILS(changed([](auto& call) {
                call.weights.weight.shape = {1, 3, 3, 3};
              }).forward(),
              "input has 4 channels, expected 3");
  CHECK_FAILS(changed([](auto& call) { call.params.groups = 2; }).forward(), "groups is 2, expected a divisor");
  CHECK_FAILS(changed([](auto& call) { call.weights.weight.dtype = DType::f16; }).forward(), "weight is f16");
  CHECK_FAILS(changed([](auto& call) {
                call.inputs.output_gradient.shape = {1, 3, 2, 1};
              }).backward(),
              "the output's gradient is f32 [1, 3, 2, 1], expected f32 [1, 3, 3, 1]");
  CHECK_FAILS(changed([](auto& call) { call.gradients.mask = call.gradients.bias; }).backward(), "there is no mask");
  CHECK_FAILS(changed([](auto& call) { call.gradients.offsets = call.gradients.input; }).backward(),
              "the offsets' gradient is f32 [1, 3, 3, 4], expected f32 [1, 3, 3, 18]");
}

// `count` copies of a 16-bit value.
Buffer filled(int64_t count, BFloat16 value) {
  Buffer buffer(test_device(), count * sizeof(value));
  const std::vector<BFloat16> piece(1 << 24, value);
  const Queue queue{test_device()};
  for (size_t done = 0; done < buffer.size(); done += piece.size() * sizeof(value)) {
    copy(queue, buffer.data() + done, piece.data(), std::min(buffer.size() - done, piece.size() * sizeof(value)));
  }
  wait(queue);
  return buffer;
}

// The ones case in bf16, whose every value here is exact. Checks the first and the last image.
void check_large_ones(int64_t batch, int64_t side, int64_t channels) {
  const Shape input{batch, side, side, channels}, out{batch, side, side, 1}, offsets{batch, side, side, 18};
  const Shape weight{1, channels, 3, 3};
  const Buffer ones = filled(input.count(), from_float<BFloat16>(1)), zeros = filled(offsets.count(), {});
  const Buffer result = filled(input.count(), {0xffff});
  const auto view = [](const Buffer& buffer, const Shape& shape) { return View{buffer.data(), DType::bf16, shape}; };
  Rig rig(test_device());
  const auto check_images = [&](int64_t depth, double factor) {
    const Shape image{1, side, side, depth};
    for (const int64_t index : {int64_t{0}, batch - 1}) {
      const Tensor actual = rig.read({result.as<BFloat16>() + index * image.count(), DType::bf16, image});
      CHECK(relative_error(actual, taps_on_image(image, factor)) == 0);
    }
  };
  rig.reserve_scratch(deform_conv_backward_scratch_bytes(test_device(), kSame, DType::bf16, input, weight, offsets));
  deform_conv(rig.queue(), kSame, {view(ones, weight)}, {view(ones, input), {}, view(result, out)},
              {view(zeros, offsets)});
  check_images(1, static_cast<double>(channels));

  const View weight_gradient = rig.output(DType::f32, weight);
  deform_conv_backward(rig.queue(), kSame,
                       {view(ones, input), view(ones, weight), {view(zeros, offsets)}, view(ones, out)},
                       {.input = view(result, input), .weight = weight_gradient});
  check_images(channels, 1);
  const Tensor sums = rig.read(weight_gradient);
  CHECK(sums[0] == static_cast<double>(batch * (side - 1) * (side - 1)));
  CHECK(sums[4] == static_cast<double>(batch * side * side));
}

TEST_SUITE("slow") {
  TEST_CASE("deformable training on a large map" * doctest::skip()) { check_large_ones(1, 128, 512); }
  TEST_CASE("deformable training with over 2^31 column entries" * doctest::skip()) { check_large_ones(32, 352, 64); }
  TEST_CASE("deformable training with over 2^31 input elements" * doctest::skip()) { check_large_ones(258, 128, 512); }
}

}  // namespace
}  // namespace ws::testing
