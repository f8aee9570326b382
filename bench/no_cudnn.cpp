#include "bench/cudnn_conv.h"

namespace ws::bench {

std::optional<double> time_cudnn_conv(const Harness&, const ConvParams&, const reference::Conv&, DType) {
  return std::nullopt;
}

}  // namespace ws::bench
