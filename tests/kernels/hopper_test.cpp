// The Hopper path of the tile engine. In the emulator, every launch has another schedule.
#include <algorithm>
#include <set>

#include "kernels/device/measured_tiles.h"
#include "tests/support/conv_call.h"
#include "tests/support/hopper_gpu.h"

namespace ws::testing {
namespace {

const ConvParams kSame{square_window(3, 1, 1), 1, Activation::relu};

void check_tiles(const ConvCase& example, std::initializer_list<int> tiles) {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  for (const DType dtype : kHopperTypes) {
    const reference::Conv conv = seeded_conv(example, dtype);
    const Tensor expected = conv.output();
    for (const int tile : tiles) {
      for (const int splits : {1, 5}) {
        INFO(example.name, ", ", std::string(name_of(dtype)), ", tile ", tile, ", splits ", splits);
        Rig rig(gpu.device());
        const ConvCall call(rig, example.params, conv, dtype);
        CHECK(relative_error(call.run({.splits = splits, .hopper_tile = tile}), expected) <= tolerance(dtype));
        CHECK_FALSE(rig.overflowed());
      }
    }
  }
}

TEST_CASE("hopper: every tile agrees with the reference, whole and shared") {
  static_assert(cuda::kCopiedTiles.size() == 4 && cuda::kLoadedTiles.size() == 2 && cuda::kSampledTiles.size() == 4);
  const ConvParams three_taps{{{1}, {3, 1, 1, 1, 1}}, 1, Activation::relu};
  check_tiles({"copied", {2, 7, 11, 64}, 264, three_taps, true, true}, {0, 1, 2, 3});
  check_tiles({"loaded", {2, 7, 11, 40}, 136, kSame, true, true}, {0, 1});
  check_tiles({"sampled", {2, 9, 11, 64}, 264, three_taps, true, true, 1}, {0, 1, 2, 3});
}

TEST_CASE("hopper: dense windows agree with the reference") {
  const ConvCase cases[] = {
      {"a plain product, ending within a step", {150, 1, 1, 200}, 24, {}, false},
      {"a plain product of one short step", {1, 25, 21, 8}, 8, {{}, 1, Activation::sigmoid}},
      {"3x3, more steps than stages", {2, 9, 8, 128}, 16, kSame},
      {"3x3 on one pixel", {1, 1, 1, 64}, 8, kSame},
      {"1x1 stride 2, padded", {3, 13, 12, 64}, 8, {square_window(1, 2, 1)}},
      {"everything uneven, in groups", {4, 15, 14, 128}, 16, {{{2, 3, 2, 1, 0}, {3, 2, 1, 0, 3}}, 2}},
      {"a stride beyond tensor maps", {1, 20, 20, 64}, 8, {square_window(2, 9)}},
      {"padding beyond tensor maps", {1, 1, 3, 64}, 8, {{{}, {2, 1, 130, 130, 0}}}},
      {"narrow groups", {1, 6, 7, 32}, 48, {square_window(3, 1, 1), 2}, true, true}};
  for (const ConvCase& example : cases) check_tiles(example, {1});
}

TEST_CASE("hopper: deformable windows agree with the reference") {
  const ConvCase cases[] = {
      {"v1, dilated, two slabs", {1, 7, 6, 128}, 16, {square_window(3, 1, 2, 2)}, false, false, 1, 2, false},
      {"groups across offset groups", {2, 5, 5, 384}, 16, {square_window(2, 2, 1), 2}, true, false, 3},
      {"wild offsets", {1, 9, 9, 64}, 8, kSame, true, false, 1, 16},
      {"one tap, many tiles", {5, 11, 10, 64}, 8, {}, true, false, 1}};
  for (const ConvCase& example : cases) check_tiles(example, {2});
}

TEST_CASE("hopper: edge values behave as on the sm_80 path") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  reference::Conv conv{{}, {}, 1, "identity", Tensor({1, 2, 3, 128}, 1000), Tensor({8, 128, 1, 1}, -10)};
  const Shape shape = conv.output_shape();
  for (const int splits : {1, 2}) {
    Rig rig(gpu.device());
    CHECK(ConvCall(rig, {}, conv, DType::f16).run({-1, splits, 0}).values == Tensor(shape, -65504).values);
    CHECK(rig.overflowed());
  }
  conv.input = Tensor(conv.input.shape, 1);
  Rig rig(gpu.device());
  ConvCall call(rig, {}, conv, DType::f16);
  call.launch({.hopper_tile = 0});
  call.io.residual = call.io.output;
  CHECK(call.run({.hopper_tile = 0}).values == Tensor(shape, -2560).values);

  conv.input = Tensor(conv.input.shape, INFINITY);  // No pixel may be touched, even with a weight of zero.
  conv.offsets = Tensor({1, 2, 3, 2}, {NAN, 0, 0, INFINITY, -1e30, 0, 0, 60000, -2, 0, 0, 1});
  for (const DType dtype : kHopperTypes) {
    CHECK(ConvCall(rig, {}, conv, dtype).run({.hopper_tile = 2}).values == Tensor(shape).values);
  }
}

TEST_CASE("hopper: calls that do not suit take the sm_80 path") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  const auto check = [&](const ConvCase& example, DType dtype, bool misaligned) {
    INFO(example.name);
    Rig rig(gpu.device(), misaligned);
    const reference::Conv conv = seeded_conv(example, dtype);
    const ConvCall call(rig, example.params, conv, dtype);
    CHECK_FAILS(call.run({.hopper_tile = 0}), "cannot take that path");
    CHECK(relative_error(call.run(), conv.output()) <= tolerance(dtype));
  };
  check({"f32", {1, 3, 3, 64}, 8}, DType::f32, false);
  check({"misaligned", {1, 3, 3, 64}, 8}, DType::f16, true);
  check({"odd outputs", {1, 3, 3, 64}, 9}, DType::f16, false);
  check({"odd inputs", {1, 3, 3, 3}, 8}, DType::f16, false);
  check({"narrow offset groups", {1, 3, 3, 64}, 8, {}, true, false, 2}, DType::f16, false);
  check({"too many taps", {1, 2, 5, 64}, 8, {{{2}, {5}}}, true, false, 1}, DType::f16, false);
}

void check_schedule(int tiles, int steps, int blocks, int splits) {
  const cuda::Schedule schedule = cuda::divide_work(tiles, steps, blocks, splits);
  std::vector<int> visits(size_t{1} * tiles * steps), loads(schedule.blocks);
  std::set<int> slots;
  bool sound = schedule.blocks <= blocks;
  for (int block = 0; block < schedule.blocks; ++block) {
    for (int round = 0;; ++round) {
      const cuda::StepRange work = schedule.work(block, round);
      if (work.first >= work.end) break;
      const int shared = work.tile - schedule.whole_tiles, slot = cuda::Schedule::slot(block, shared);
      if (shared >= 0) sound = sound && slots.insert(slot).second && slot < 2 * blocks;
      for (int step = work.first; step < work.end; ++step) {
        ++visits.at(work.tile * steps + step), ++loads[block];
        if (shared >= 0) sound = sound && schedule.block_of(shared * steps + step) == block;
      }
    }
  }
  sound = sound && visits == std::vector<int>(visits.size(), 1);
  if (schedule.sharing_blocks == blocks) sound = sound && std::ranges::max(loads) - std::ranges::min(loads) <= 1;
  CHECK_MESSAGE(sound, tiles, " tiles of ", steps, " steps on ", blocks, " blocks, ", splits, " splits");
}

TEST_CASE("a schedule covers each step once, evenly, and within its scratch") {
  for (const int blocks : {1, 2, 7, 132}) {
    for (const int tiles : {1, 2, 6, 7, 8, 38, 131, 132, 300}) {
      for (const int steps : {1, 2, 9, 72}) {
        for (const int splits : {1, 2, 3, 16}) check_schedule(tiles, steps, blocks, splits);
      }
    }
  }
  CHECK(cuda::divide_work(131, 1 << 24, 132, 16).shared_tiles == 0);  // Its steps could not be counted in 32 bits.
}

TEST_CASE("the Hopper plan fits the tile to the outputs, and shares only where a round is poorly filled") {
  const auto plan = [](const auto& tiles, int rows, int columns, int depth) {
    return cuda::choose_hopper_plan(tiles, {DType::f16, rows, 1, columns, depth}, {0, 132}, {});
  };
  CHECK(cuda::kCopiedTiles.at(plan(cuda::kCopiedTiles, 200704, 256, 2304).tile).columns == 256);
  CHECK(cuda::kCopiedTiles.at(plan(cuda::kCopiedTiles, 200704, 64, 576).tile).columns == 64);
  CHECK(plan(cuda::kCopiedTiles, 3136, 256, 64).schedule.shared_tiles == 0);
  CHECK(plan(cuda::kCopiedTiles, 49, 512, 4608).schedule.shared_tiles > 0);
  CHECK(plan(cuda::kSampledTiles, 100 * 168, 128, 1152).schedule.shared_tiles == 0);
  CHECK(plan(cuda::kSampledTiles, 38 * 63, 512, 4608).schedule.sharing_blocks > 100);
  CHECK(plan(cuda::kSampledTiles, 8 * 38 * 63, 512, 4608).schedule.shared_tiles == 36);
}

TEST_CASE("a measured tile overrides the estimate for its own shape and device, unless a tile is forced") {
  using cuda::Feed;
  const cuda::MeasuredTile table[] = {{Feed::copied, 132, 49, 512, 4608, {2, 8, -1}},
                                      {Feed::sampled, 132, 49, 512, 4608, {-1, 3, 1}}};
  const auto choice = [&](const Device& device, Feed feed, int rows, const TileOverride& forced = {}) {
    const cuda::PathChoice path = choose_path(device, {DType::f16, rows, 1, 512, 4608}, feed, true, forced, table);
    return std::array<int, 4>{path.hopper, path.tile.tile, path.tile.splits, path.tile.hopper_tile};
  };
  const Device h100{0, 132, true};
  CHECK(choice(h100, Feed::copied, 49) == std::array{0, 2, 8, -1});
  CHECK(choice(h100, Feed::sampled, 49) == std::array{1, -1, 3, 1});
  CHECK(choice(h100, Feed::sampled, 49, {.hopper_tile = 0}) == std::array{1, -1, 0, 0});
  CHECK(choice(h100, Feed::sampled, 49, {.tile = 1}) == std::array{0, 1, 0, -1});
  CHECK(choice(h100, Feed::copied, 50) == std::array{1, -1, 0, -1});
  CHECK(choice({0, 114, true}, Feed::copied, 49) == std::array{1, -1, 0, -1});
  CHECK(choice({0, 132}, Feed::sampled, 49) == std::array{0, -1, 0, -1});
}

}  // namespace
}  // namespace ws::testing
