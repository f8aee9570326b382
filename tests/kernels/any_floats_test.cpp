#include "kernels/core/any_floats.h"

#include <cmath>

#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("AnyFloats widens every 16-bit value as to_float does") {
  const auto same = [](float a, float b) { return std::isnan(b) ? std::isnan(a) : a == b; };
  int wrong = 0;
  for (int value = 0; value <= UINT16_MAX; ++value) {
    const auto bits = static_cast<uint16_t>(value);
    wrong += !same(AnyFloats{&bits, DType::f16}[0], to_float(Half{bits}));
    wrong += !same(AnyFloats{&bits, DType::bf16}[0], to_float(BFloat16{bits}));
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace ws::testing
