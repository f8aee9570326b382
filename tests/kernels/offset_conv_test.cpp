#include "kernels/offset_conv/offset_conv.h"

#include "tests/support/hopper_gpu.h"
#include "tests/support/offset_call.h"

namespace ws::testing {
namespace {

const ConvParams kSame{square_window(3, 1, 1), 1, Activation::relu};

TEST_CASE("offset_conv agrees with the reference") {
  const ConvCase cases[] = {
      {"v2", {2, 5, 6, 16}, 24, kSame, true, true},
      {"v1, uneven", {1, 7, 6, 5}, 3, {{{2, 2, 2, 1, 0}, {3, 1, 1, 0, 2}}}, false, false, 0, 2, false},
      {"empty batch", {0, 5, 5, 8}, 8, kSame}};
  for (const ConvCase& example : cases) {
    INFO(example.name);
    for_each_storage([&](Rig& rig, DType dtype) {
      const OffsetData data(example, dtype);
      CHECK(relative_error(OffsetCall(rig, example.params, data, dtype).run(), data.output(dtype)) <= tolerance(dtype));
    });
  }
}

TEST_CASE("hopper: offset_conv as one kernel agrees with the reference, whole and shared") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  const ConvCase cases[] = {
      {"v2", {2, 7, 10, 64}, 72, kSame, true, true},
      {"v1, two slabs, uneven", {1, 7, 6, 128}, 136, {{{2, 2, 2, 1, 0}, {3, 1, 1, 0, 2}}}, false, false, 0, 2, false},
      {"one tap, several rounds", {4, 10, 11, 64}, 8}};
  for (const ConvCase& example : cases) {
    for (const DType dtype : kHopperTypes) {
      const OffsetData data(example, dtype);
      const Tensor expected = data.output(DType::f32);
      for (const TileOverride& forced : {TileOverride{-1, 1, 0}, {-1, 1, 1}, {-1, 3, 0}, {-1, 3, 1}}) {
        INFO(example.name, ", ", std::string(name_of(dtype)), ", tile ", forced.hopper_tile, ", splits ",
             forced.splits);
        Rig rig(gpu.device());
        CHECK(relative_error(OffsetCall(rig, example.params, data, dtype).run(forced), expected) <= tolerance(dtype));
      }
    }
  }
}

TEST_CASE("offset_conv says what is wrong with its weights and scratch") {
  const ConvCase example{"", {1, 4, 4, 8}, 8, kSame};
  OffsetData data(example, DType::f32);
  Rig rig(test_device());
  CHECK_FAILS(OffsetCall(rig, {kSame.window, 2}, data, DType::f32), "groups is 2, expected 1");
  const OffsetCall call(rig, kSame, data, DType::f32);
  rig.reserve_scratch(rig.queue().scratch.size() - 1);
  CHECK_FAILS(call.run(), "scratch has");
  data.mask.weight = data.offsets.weight;
  CHECK_FAILS(OffsetCall(rig, kSame, data, DType::f32), "mask weight is f32 [18, 8, 3, 3], expected f32 [9, 8, 3, 3]");
  data.mask.weight = {};
  CHECK_FAILS(OffsetCall(rig, kSame, data, DType::f32), "no mask weight");
}

}  // namespace
}  // namespace ws::testing
