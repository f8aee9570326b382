#include <random>

#include "kernels/device/tile_plan.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

constexpr Activation kRelu = Activation::relu;

void check_against_reference(const ConvCase& example) {
  INFO(example.name);
  for_each_storage([&](Rig& rig, DType dtype) {
    const reference::Conv conv = seeded_conv(example, dtype);
    CHECK(relative_error(ConvCall(rig, example.params, conv, dtype).run(), conv.output()) <= tolerance(dtype));
    CHECK_FALSE(rig.overflowed());
  });
}

TEST_CASE("conv agrees with the reference") {
  const ConvCase cases[] = {
      {"1x1", {2, 5, 7, 32}, 40, {square_window(1), 1, kRelu}, true, true},
      {"1x1 without bias, odd channels", {1, 3, 5, 7}, 5, {}, false},
      {"1x1 deeper than a tile", {1, 2, 4, 1104}, 24, {square_window(1), 1, Activation::sigmoid}},
      {"1x1 wider than a tile", {1, 4, 5, 8}, 600, {}},
      {"1x1 stride 2", {1, 9, 9, 16}, 16, {square_window(1, 2)}},
      {"1x1 padded", {1, 3, 3, 8}, 8, {square_window(1, 1, 2)}},
      {"3x3 on one pixel", {1, 1, 1, 16}, 16, {square_window(3, 1, 1)}},
      {"3x3 as Winograd", {2, 13, 18, 24}, 72, {square_window(3, 1, 1), 1, kRelu}, true, true},
      {"3x3 as Winograd, odd channels, uneven padding", {1, 17, 22, 19}, 21, {{{3, 1, 1, 0, 2}, {3, 1, 1, 3, 0}}}},
      {"3x3 stride 2, deeper than a tile", {1, 7, 6, 136}, 16, {square_window(3, 2, 1), 1, Activation::relu6}},
      {"stem", {1, 21, 27, 3}, 64, {square_window(7, 2, 3), 1, kRelu}},
      {"a run cut by the tile's depth", {1, 6, 6, 23}, 8, {square_window(5, 1, 2)}},
      {"dilated", {1, 9, 8, 8}, 12, {square_window(3, 1, 2, 2)}},
      {"everything uneven", {2, 9, 11, 6}, 10, {{{2, 3, 2, 1, 0}, {5, 2, 1, 0, 3}}, 2}},
      {"groups", {1, 6, 7, 32}, 48, {square_window(3, 1, 1), 2, kRelu}, true, true},
      {"1x1 groups", {1, 4, 4, 24}, 9, {square_window(1), 3}},
      {"depthwise", {2, 7, 13, 24}, 24, {square_window(3, 1, 1), 24, Activation::relu6}, true, true},
      {"depthwise, strided and dilated", {1, 11, 23, 5}, 5, {square_window(5, 2, 3, 2), 5}},
      {"depthwise with a multiplier", {1, 5, 5, 4}, 8, {square_window(3, 1, 1), 4}},
      {"3x3 dilated as Winograd", {1, 17, 26, 16}, 16, {{{3, 1, 2, 2, 2}, {3, 1, 3, 1, 3}}, 1, kRelu}},
      {"3x3 with most taps in the padding", {1, 3, 14, 130}, 4, {square_window(3, 1, 8, 8), 1, kRelu}},
      {"24 outputs, in pairs of depth", {1, 5, 27, 12}, 24, {square_window(3, 1, 1), 1, kRelu}},
      {"12 outputs, in fours of depth", {2, 4, 37, 8}, 12, {square_window(3, 2, 1), 1, Activation::gelu}},
      {"one output", {1, 4, 21, 4}, 1, {square_window(3, 1, 1), 1, Activation::sigmoid}, true, true},
      {"one input", {1, 9, 28, 1}, 8, {square_window(5, 1, 2), 1, kRelu}},
      {"depthwise 5x5 stride 2", {1, 6, 45, 12}, 12, {square_window(5, 2, 2), 12, kRelu}},
      {"depthwise 7x7", {1, 4, 25, 8}, 8, {square_window(7, 1, 3), 8, Activation::hard_swish}},
      {"depthwise, dilated", {1, 5, 37, 17}, 17, {square_window(5, 1, 4, 2), 17}},
      {"depthwise, wider than a block", {1, 2, 9, 264}, 264, {square_window(3, 2, 1), 264, Activation::silu}},
      {"empty batch", {0, 5, 5, 8}, 8, {square_window(3)}},
  };
  for (const ConvCase& example : cases) check_against_reference(example);
}

TEST_CASE("conv agrees with the reference on seeded random shapes") {
  std::mt19937 random(7);
  const auto pick = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  for (int round = 0; round < 12; ++round) {
    const auto axis = [&] { return WindowAxis{pick(1, 4), pick(1, 3), pick(1, 2), pick(0, 3), pick(0, 3)}; };
    const int groups = pick(1, 3);
    check_against_reference({fmt::format("round {}", round),
                             {pick(1, 2), pick(7, 11), pick(7, 11), int64_t{groups} * pick(1, 4) * pick(1, 4)},
                             groups * pick(1, 20),
                             {{axis(), axis()}, groups},
                             true,
                             round % 2 == 0});
  }
}

TEST_CASE("the CPU's f32 paths agree with the reference on long lines and large filters") {
  if (test_device().is_cuda()) return;
  const auto check = [](const ConvCase& example) {
    INFO(example.name);
    const reference::Conv conv = seeded_conv(example, DType::f32);
    Rig rig(test_device());
    CHECK(relative_error(ConvCall(rig, example.params, conv, DType::f32).run(), conv.output()) <=
          tolerance(DType::f32));
  };
  check({"blocks of outputs", {1, 5, 31, 300}, 250, {}});
  check({"two outputs", {1, 9, 150, 24}, 2, {{}, 1, Activation::sigmoid}});
  check({"outputs shared by threads", {1, 1, 3, 400}, 500, {}});
  check({"too large to be direct", {1, 2, 13, 520}, 72, {square_window(3, 1, 7, 7), 1, kRelu}, true, true});
  std::mt19937 random(11);
  const auto pick = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  for (int round = 0; round < 300; ++round) {
    const auto axis = [&] { return WindowAxis{pick(1, 7), pick(1, 2), pick(1, 2), pick(0, 9), pick(0, 4)}; };
    const int channels = pick(1, 6) * pick(1, 4), groups = round % 2 == 0 ? 1 : channels;
    check({fmt::format("round {}", round),
           {pick(1, 2), 13, pick(13, 45), channels},
           groups > 1 ? groups : pick(1, 7) * pick(1, 4),
           {{axis(), axis()}, groups, static_cast<Activation>(pick(0, 2))},
           round % 5 != 0,
           round % 7 == 0});
  }
}

TEST_CASE("every CUDA tile agrees with the reference, whole and split") {
  const ConvCase example{"", {1, 11, 13, 40}, 136, {square_window(3, 1, 1), 1, kRelu}, true, true};
  for (const DType dtype : kFloatTypes) {
    const reference::Conv conv = seeded_conv(example, dtype);
    const Tensor expected = conv.output();
    for (int tile = 0; tile < cuda::dense_tile_count(dtype); ++tile) {
      for (const int splits : {1, 4}) {
        INFO(std::string(name_of(dtype)), ", tile ", tile, ", splits ", splits);
        Rig rig(test_device());
        CHECK(relative_error(ConvCall(rig, example.params, conv, dtype).run({tile, splits}), expected) <=
              tolerance(dtype));
      }
    }
  }
}

TEST_CASE("conv gives hand-computed values, and may overwrite its residual") {
  const reference::Conv ones{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1},         1,
                             "identity",      Tensor({1, 3, 3, 8}, 1), Tensor({1, 8, 3, 3}, 1)};
  for_each_storage([&](Rig& rig, DType dtype) {
    ConvCall call(rig, {square_window(3, 1, 1)}, ones, dtype);
    CHECK(call.run().values == std::vector<double>{32, 48, 32, 48, 72, 48, 32, 48, 32});
    call.io.residual = call.io.output;
    CHECK(call.run().values == std::vector<double>{64, 96, 64, 96, 144, 96, 64, 96, 64});
  });
}

TEST_CASE("conv pads automatically") {
  for (const Padding padding : {Padding::same_upper, Padding::same_lower}) {
    const int upper = padding == Padding::same_upper;
    const reference::Conv conv = seeded_conv(
        {"", {1, 6, 7, 4}, 5, {{{3, 2, 1, 1 - upper, upper}, {2, 1, 3, 2 - upper, 1 + upper}}}}, DType::f32);
    Rig rig(test_device());
    const ConvParams params{.window = {{3, 2}, {2, 1, 3}}, .padding = padding};
    CHECK(relative_error(ConvCall(rig, params, conv, DType::f32).run(), conv.output()) <= tolerance(DType::f32));
  }
}

TEST_CASE("a pointwise conv takes any rank") {
  for (const Shape& rows : {Shape{}, Shape{1}, Shape{2, 3}, Shape{1, 2, 1, 2}}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const reference::Conv conv = seeded_conv({"", {1, 1, rows.count(), 40}, 150, {}}, dtype);
      const auto with = [&](int64_t channels) {
        std::vector<int64_t> sizes(rows.sizes().begin(), rows.sizes().end());
        sizes.push_back(channels);
        return Shape(sizes);
      };
      ConvCall call(rig, {}, conv, dtype);
      call.io.input.shape = with(40);
      call.io.output.shape = with(150);
      CHECK(relative_error(call.run(), Tensor(with(150), conv.output().values)) <= tolerance(dtype));
    });
  }
}

TEST_CASE("conv writes its slot of a wider output, and nothing else") {
  const ConvCase cases[] = {{"1x1", {1, 3, 7, 16}, 16, {}},
                            {"few outputs", {1, 3, 7, 8}, 8, {square_window(3, 1, 1), 1, Activation::gelu}},
                            {"Winograd", {1, 12, 16, 16}, 16, {square_window(3, 1, 1)}},
                            {"depthwise", {1, 3, 9, 16}, 16, {square_window(3, 1, 1), 16}}};
  for (const ConvCase& example : cases) {
    for (const DType dtype : kFloatTypes) {
      const reference::Conv conv = seeded_conv(example, dtype);
      const Tensor own = conv.output();
      for (const ChannelSlot slot : {ChannelSlot{8, 32}, ChannelSlot{0, 19}, ChannelSlot{3, 24}}) {
        INFO(example.name, ", ", std::string(name_of(dtype)), ", from channel ", slot.first);
        const Shape shape{1, own.shape[1], own.shape[2], slot.all};
        const Tensor expected = reference::tabulate(shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          return c >= slot.first && c < slot.first + example.outputs ? own.at(n, y, x, c - slot.first) : 2.0;
        });
        Rig rig(test_device());
        ConvCall call(rig, example.params, conv, dtype);
        call.io.output = rig.input(Tensor(shape, 2), dtype);
        call.io.slot = slot;
        CHECK(relative_error(call.run({.splits = slot.all == 19 ? 2 : 0}), expected) <= tolerance(dtype));
        CHECK_FAILS(conv_shape(call.filter, example.input, {slot.all - 1, slot.all}), "do not lie within");
      }
    }
  }
}

TEST_CASE("conv repeats bit for bit") {
  const ConvCase example{"", {1, 6, 6, 64}, 32, {square_window(3, 1, 1)}};
  Rig rig(test_device());
  const ConvCall call(rig, example.params, seeded_conv(example, DType::f32), DType::f32);
  const Tensor first = call.run({-1, 3});
  CHECK(call.run({-1, 3}).values == first.values);
}

TEST_CASE("an f16 overflow is flagged and saturated on every path") {
  for (const int groups : {1, 16}) {
    for (const int splits : {1, 2}) {
      const reference::Conv conv{
          {3}, {3}, groups, "identity", Tensor({1, 22, 22, 16}, 1000), Tensor({16, 16 / groups, 3, 3}, -10)};
      Rig rig(test_device());
      // Where ReLU makes the result 0 the answer is right, however large the sum.
      CHECK(ConvCall(rig, {square_window(3), groups, kRelu}, conv, DType::f16).run({-1, splits}).values ==
            Tensor({1, 20, 20, 16}).values);
      CHECK_FALSE(rig.overflowed());
      CHECK(ConvCall(rig, {square_window(3), groups}, conv, DType::f16).run({-1, splits}).values ==
            Tensor({1, 20, 20, 16}, -65504).values);
      CHECK(rig.overflowed());
    }
  }
}

TEST_CASE("ReLU passes NaN through") {
  const reference::Conv conv{{}, {}, 1, "relu", Tensor({1, 1, 1, 8}, NAN), Tensor({8, 8, 1, 1}, 1)};
  for_each_storage([&](Rig& rig, DType dtype) {
    CHECK(std::isnan(ConvCall(rig, {{}, 1, kRelu}, conv, dtype).run()[7]));
  });
}

TEST_CASE("every activation is within 1e-6 at every size of input, and keeps NaN") {
  std::vector<double> values{-1e30, -200, -90, 90, 200, 1e30};
  for (int i = -1024; i <= 1024; ++i) values.push_back(i / 64.0);
  const Tensor input = rounded(Tensor({1, 1, std::ssize(values), 1}, values), DType::f32);
  for (const Activation activation :
       {Activation::sigmoid, Activation::hard_swish, Activation::silu, Activation::gelu}) {
    INFO(std::string(activation_name(activation)));
    reference::Conv conv{{}, {}, 1, activation_name(activation), input, Tensor({1, 1, 1, 1}, 1)};
    Rig rig(test_device());
    const Tensor actual = ConvCall(rig, {{}, 1, activation}, conv, DType::f32).run(), expected = conv.output();
    int wrong = 0;
    for (int64_t i = 0; i < input.shape.count(); ++i) {
      wrong += !(std::abs(actual[i] - expected[i]) <= 1e-6 * std::max(1.0, std::abs(expected[i])));
    }
    CHECK(wrong == 0);
    conv.input[0] = NAN;
    CHECK(std::isnan(ConvCall(rig, {{}, 1, activation}, conv, DType::f32).run()[0]));
  }
}

TEST_CASE("conv says what is wrong with a call") {
  const ConvCase example{"", {1, 4, 4, 8}, 8, {square_window(3)}};
  const reference::Conv data = seeded_conv(example, DType::f32);
  Rig rig(test_device());
  CHECK_FAILS(ConvCall(rig, {square_window(3), 3}, data, DType::f32), "groups is 3");
  CHECK_FAILS(ConvCall(rig, {square_window(3, 0)}, data, DType::f32), "stride is 0");
  CHECK_FAILS(ConvCall(rig, {square_window(2)}, data, DType::f32), "expected f32 [8, 8, 2, 2]");
  ConvCall call(rig, example.params, data, DType::f32);
  CHECK_FAILS(conv_shape(call.filter, {1, 4, 4, 7}), "input has 7 channels, expected 8");
  CHECK_FAILS(conv_shape(call.filter, {1, 2, 4, 8}), "input height is 2, expected at least 3");
  rig.reserve_scratch(64);
  CHECK_FAILS(call.run(), "scratch has 64 bytes");
  call.io.output.dtype = DType::f16;
  CHECK_FAILS(call.run(), "output is f16 [1, 2, 2, 8], expected f32");
}

TEST_CASE("the CUDA plan splits depth only where the grid is small") {
  const Device h100{0, 132};
  const auto plan = [&](int rows, int columns, int depth) {
    return cuda::choose_plan(cuda::kDenseTiles, {DType::f16, rows, 1, columns, depth}, h100, 1, {});
  };
  CHECK(plan(49, 512, 4608).splits > 1);
  CHECK(plan(50176, 256, 2304).splits == 1);
  CHECK(cuda::kDenseTiles.at(plan(50176, 256, 2304).tile).columns == 128);
  CHECK(cuda::kDenseTiles.at(plan(200000, 18, 2304).tile).columns == 32);
}

}  // namespace
}  // namespace ws::testing
