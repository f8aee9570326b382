#pragma once

#include "bench/harness.h"
#include "tests/support/conv_call.h"

namespace ws::bench {

// Against the reference, at a seeded sample of the outputs: all of them would take minutes.
double sampled_error(const Tensor& result, const reference::Conv& conv);

// Dense or deformable. cuDNN is the peer of the one and the yardstick of the other.
void measure_conv(Harness& harness, const testing::ConvCase& example, DType dtype);

}  // namespace ws::bench
