#include "kernels/device/tile_plan.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

const ConvParams kSame{square_window(3, 1, 1)};

// Ones everywhere, and no offsets: 9 per channel inside, 6 on edges and 4 in corners.
reference::Conv ones_case(int64_t batch, int64_t channels) {
  reference::Conv conv{{3, 1, 1, 1, 1},
                       {3, 1, 1, 1, 1},
                       1,
                       "identity",
                       Tensor({batch, 3, 3, channels}, 1),
                       Tensor({1, channels, 3, 3}, 1)};
  conv.offsets = Tensor({batch, 3, 3, 18});
  return conv;
}

TEST_CASE("deform_conv agrees with the reference") {
  const ConvCase cases[] = {
      {"v2", {2, 6, 7, 16}, 24, {square_window(3, 1, 1), 1, Activation::relu}, true, true, 1},
      {"v1, dilated, four offset groups", {1, 7, 6, 32}, 16, {square_window(3, 1, 2, 2)}, false, false, 4, 2, false},
      {"odd channels", {1, 5, 6, 7}, 5, kSame, true, false, 1},
      {"groups across offset groups", {1, 5, 5, 48}, 12, {square_window(3, 2, 1), 3}, true, false, 2},
      {"uneven window", {2, 6, 9, 6}, 4, {{{2, 1, 2, 0, 1}, {3, 2, 1, 2, 0}}, 2}, true, false, 3},
      {"depthwise", {1, 4, 5, 6}, 6, {square_window(3, 1, 1), 6}, true, false, 1},
      {"deeper than a tile", {1, 3, 4, 136}, 8, kSame, true, false, 1},
      {"wild offsets", {1, 9, 9, 8}, 8, kSame, true, false, 1, 16},
      {"zero offsets", {1, 4, 4, 8}, 8, kSame, true, false, 1, 0},
      {"one pixel", {1, 1, 1, 8}, 8, kSame, true, false, 1, 0.5},
      {"empty batch", {0, 5, 5, 2}, 1, {square_window(3)}, true, false, 1},
  };
  for (const ConvCase& example : cases) {
    INFO(example.name);
    for_each_storage([&](Rig& rig, DType dtype) {
      const reference::Conv conv = seeded_conv(example, dtype);
      CHECK(relative_error(ConvCall(rig, example.params, conv, dtype).run(), conv.output()) <= tolerance(dtype));
    });
  }
}

TEST_CASE("every deformable CUDA tile agrees with the reference, whole and split") {
  const ConvCase example{"", {1, 7, 11, 24}, 264, kSame, true, true, 1};
  for (const DType dtype : kFloatTypes) {
    const reference::Conv conv = seeded_conv(example, dtype);
    const Tensor expected = conv.output();
    for (int tile = 0; tile < static_cast<int>(cuda::kDeformTiles.size()); ++tile) {
      for (const int splits : {1, 3}) {
        INFO(std::string(name_of(dtype)), ", tile ", tile, ", splits ", splits);
        Rig rig(test_device());
        CHECK(relative_error(ConvCall(rig, kSame, conv, dtype).run({tile, splits}), expected) <= tolerance(dtype));
      }
    }
  }
}

TEST_CASE("deform_conv gives hand-computed values at any batch size") {
  reference::Conv conv = ones_case(37, 1);
  conv.mask = Tensor({37, 3, 3, 9}, 0.5);
  Rig rig(test_device());
  const Tensor result = ConvCall(rig, kSame, conv, DType::f32).run();
  CHECK(std::vector(result.values.end() - 9, result.values.end()) == std::vector<double>{2, 3, 2, 3, 4.5, 3, 2, 3, 2});
}

TEST_CASE("deform_conv fades to zero at the border, with offsets as (dy, dx)") {
  reference::Conv conv{{}, {1, 1, 1, 0, 2}, 1, "identity", Tensor({1, 1, 2, 1}, {4, 8}), Tensor({1, 1, 1, 1}, 1)};
  conv.offsets = Tensor({1, 1, 4, 2}, {0, -0.75, 0, -1.5, 0, -0.5, 0, -1});
  for_each_storage([&](Rig& rig, DType dtype) {
    CHECK(ConvCall(rig, {{{}, {1, 1, 1, 0, 2}}}, conv, dtype).run().values == std::vector<double>{1, 2, 4, 0});
  });
}

TEST_CASE("positions that are huge or not finite contribute nothing") {
  for (const double offset : {double{NAN}, double{INFINITY}, -double{INFINITY}, 1e30, -3e9, 60000.0}) {
    reference::Conv conv = ones_case(1, 8);
    conv.input = Tensor(conv.input.shape, INFINITY);  // No pixel may be touched, even with a weight of zero.
    for (int64_t tap = 0; tap < 81; ++tap) conv.offsets[2 * tap + tap % 2] = offset;
    for_each_storage([&](Rig& rig, DType dtype) {
      CHECK(ConvCall(rig, kSame, conv, dtype).run().values == std::vector<double>(9));
    });
  }
}

TEST_CASE("positions keep their fractions beyond the reach of f16") {
  const ConvCase example{"", {1, 1, 2100, 8}, 1, {}, false, false, 1, 0.3, false};
  reference::Conv conv = seeded_conv(example, DType::f16);
  Rig rig(test_device());
  ConvCall call(rig, {}, conv, DType::f16);
  CHECK(relative_error(call.run(), conv.output()) <= tolerance(DType::f16));
  for (int64_t x = 0; x < 2100; ++x) conv.offsets[2 * x + 1] = 2000.25 - static_cast<double>(x);
  call.deformation.offsets = rig.input(conv.offsets, DType::f32);
  CHECK(relative_error(call.run(), conv.output()) <= tolerance(DType::f16));
}

TEST_CASE("deform_conv says what is wrong with its offsets") {
  Rig rig(test_device());
  ConvCall call(rig, kSame, ones_case(1, 4), DType::f32);
  call.deformation.mask = rig.input(Tensor({1, 3, 3, 18}));
  CHECK_FAILS(call.run(), "mask is f32 [1, 3, 3, 18], expected f32 [1, 3, 3, 9]");
  call.deformation.offsets = rig.input(Tensor({1, 3, 3, 54}));
  CHECK_FAILS(call.run(), "offsets has 54 channels, expected 18 times a divisor of the 4 input channels");
}

}  // namespace
}  // namespace ws::testing
