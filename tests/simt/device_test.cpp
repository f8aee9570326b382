// What only the emulator can show: other GPUs, and what happens inside a kernel.
#include "tests/simt/emulator.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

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

}  // namespace
}  // namespace ws::testing
