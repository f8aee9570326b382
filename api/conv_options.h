#pragma once

#include "kernels/conv/filter.h"

namespace ws::api {

// From any options struct with strides, dilations, pads and groups. The window's size is the weight's.
template <class Options>
ConvParams conv_params_from(const Options& options, const Shape& weight) {
  require(weight.rank() == 4, "weight is {}, expected [out, in / groups, height, width]", weight);
  const auto or_one = [](int value) { return value == 0 ? 1 : value; };
  const auto axis = [&](int i) {
    return WindowAxis{static_cast<int>(weight[2 + i]), or_one(options.strides[i]), or_one(options.dilations[i]),
                      options.pads[i], options.pads[2 + i]};
  };
  return {{axis(0), axis(1)}, or_one(options.groups)};
}

}  // namespace ws::api
