// A product with a few channels leaves most of a vector or a tensor-core tile empty, and places every sample again for
// each group. So narrow groups are joined into bundles, each one wider group whose weights are zero off the diagonal.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

struct Bundles {
  int count;
  int outputs, channels;  // Of a bundle.
  int group_outputs, group_channels;
  int taps;

  WS_HOST_DEVICE int depth() const { return taps * channels; }
  WS_HOST_DEVICE int all_outputs() const { return count * outputs; }
  WS_HOST_DEVICE int64_t plain_count() const { return int64_t{all_outputs()} * group_channels * taps; }

  // Where, among its bundle's channels, the group of an output begins. Outputs count through all bundles.
  WS_HOST_DEVICE int first_channel(int output) const { return output % outputs / group_outputs * group_channels; }

  // Into plain weights [out][channels of a group][taps].
  WS_HOST_DEVICE int64_t plain_index(int output, int group_channel, int tap) const {
    return (int64_t{output} * group_channels + group_channel) * taps + tap;
  }
};

// Checks the shape of plain weights.
Bundles choose_bundles(const Device& device, const ConvParams& params, const Shape& weight);

inline bool is_depthwise(const Bundles& bundles) { return bundles.group_outputs == 1 && bundles.group_channels == 1; }

// Depthwise weights, or a bias, lie in memory as those of one output that reads every channel.
inline Bundles single_output(int channels, int taps) { return {1, 1, channels, 1, channels, taps}; }

}  // namespace ws
