// Usage: warpsight-tests [--device=cpu|cuda] [--cpu-target=avx2|portable] [doctest's options]
// Exits with 77, which CTest shows as a skip, where the device or the CPU target is not there.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <hwy/targets.h>

#include "kernels/core/cuda_api.h"
#include "kernels/cpu/panel_product.h"
#include "tests/support/testing.h"

namespace {

constexpr int kSkipped = 77;
ws::Device device;

bool restrict_cpu_target([[maybe_unused]] std::string_view name) {
#ifdef HWY_COMPILE_ONLY_STATIC
  return false;
#else
  const int64_t wanted = name == "avx2" ? HWY_AVX2 : HWY_STATIC_TARGET;
  if ((hwy::SupportedTargets() & wanted) == 0) return false;
  hwy::SetSupportedTargetsForTest(wanted);
  return true;
#endif
}

}  // namespace

const ws::Device& ws::testing::test_device() { return device; }

int main(int argc, char** argv) try {
  device = ws::cpu_device(3);  // An odd count, so that work never divides evenly.
  for (const std::string_view argument : std::span(argv + 1, argc - 1)) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--device=")) device = ws::choose_device(value, 3).device;
    if (argument.starts_with("--cpu-target=") && !restrict_cpu_target(value)) {
      fmt::print("SKIPPED: this CPU cannot run the {} target\n", value);
      return kSkipped;
    }
  }
  fmt::print("Testing on {}\n",
             device.is_cuda() ? ws::cuda::properties(device.cuda_index).name : ws::cpu::panel_format().isa_name);
  return doctest::Context(argc, argv).run();
} catch (const ws::Error& error) {
  fmt::print("SKIPPED: {}\n", error.what());
  return error.code() == ws::ErrorCode::no_device || error.code() == ws::ErrorCode::unsupported ? kSkipped : 1;
}
