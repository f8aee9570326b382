#pragma once

#include <optional>

#include "bench/conv_case.h"

namespace ws::bench {

// Milliseconds of cuDNN's fastest correct algorithm for convolution, bias and ReLU, channels last. Nothing where cuDNN
// was not found or has none.
std::optional<double> time_cudnn_conv(const Harness& harness, const ConvParams& params, const reference::Conv& conv,
                                      DType dtype);

}  // namespace ws::bench
