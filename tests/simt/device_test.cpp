// What only the emulator can show: other GPUs, and what happens inside a kernel.
#include "tests/simt/emulator.h"
#include "tests/support/conv_call.h"
#include "tests/support/hopper_gpu.h"

namespace ws::testing {
namespace {

void become_hopper(int multiprocessors) {
  simt::Settings next{.schedule_seed = simt::settings().schedule_seed};
  if (multiprocessors > 0) next = {9, 0, multiprocessors, 227 << 10, next.memory_bytes, next.schedule_seed};
  simt::settings() = next;
}

[[maybe_unused]] const auto kHook = emulate_hopper = become_hopper;

TEST_CASE("an older GPU is passed over, with the reason") {
  const simt::Settings before = simt::settings();
  simt::settings().major = 7;
  simt::settings().minor = 5;
  const DeviceChoice choice = choose_device("auto");
  CHECK_FALSE(choice.device.is_cuda());
  CHECK(choice.why_not_gpu == "the emulator has compute capability 7.5, and warpsight needs 8.0 or later");
  CHECK_FAILS(choose_device("cuda"), "compute capability 7.5");
  simt::settings() = before;
  CHECK(choose_device("auto").device.is_cuda());
  CHECK_FAILS(choose_device("cuda:1"), "this machine has 1 GPU(s)");
}

TEST_CASE("the tile engine's matrix loads have no bank conflicts") {
  const ConvCase example{"", {1, 8, 8, 64}, 64};
  Rig rig(test_device());
  const int64_t before = simt::counters().matrix_load_conflicts;
  ConvCall(rig, {}, seeded_conv(example, DType::f16), DType::f16).run();
  CHECK(simt::counters().matrix_load_conflicts == before);
}

TEST_CASE("the Hopper path is off until the environment asks for it, and only on a Hopper") {
  setenv("WARPSIGHT_HOPPER", "1", 1);
  CHECK_FALSE(choose_device("cuda").device.hopper);
  const HopperGpu gpu;
  CHECK(choose_device("cuda").device.hopper == !gpu.missing());
  unsetenv("WARPSIGHT_HOPPER");
  CHECK_FALSE(choose_device("cuda").device.hopper);
}

TEST_CASE("each feed of the Hopper path is chosen unforced, has no bank conflicts, and repeats bit for bit") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  const ConvParams same{square_window(3, 1, 1)};
  for (const ConvCase& example : {ConvCase{"copied", {1, 8, 8, 64}, 64, same},
                                  {"loaded", {1, 8, 8, 24}, 64, same},
                                  {"sampled", {1, 8, 8, 64}, 64, same, true, false, 1}}) {
    INFO(example.name);
    Rig rig(gpu.device());
    const simt::Counters before = simt::counters();
    const ConvCall call(rig, same, seeded_conv(example, DType::f16), DType::f16);
    const Tensor first = call.run({-1, 3});
    CHECK(call.run({-1, 3}).values == first.values);
    CHECK(simt::counters().warpgroup_products > before.warpgroup_products);
    CHECK(simt::counters().chunk_conflicts == before.chunk_conflicts);
  }
}

}  // namespace
}  // namespace ws::testing
