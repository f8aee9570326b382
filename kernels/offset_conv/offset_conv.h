// Deformable convolution that computes its own offsets and mask from its input:
//
//   output = deform_conv(input, offsets = conv(input), mask = sigmoid(conv(input)))
//
// All three have the same window, one group and one offset group. On the Hopper path, with 64 or 128 input channels,
// that is one kernel, whose offsets stay in fp32 and never reach device memory. Elsewhere it is the three calls.
#pragma once

#include <optional>

#include "kernels/deform_conv/deform_conv.h"

namespace ws {

// Above this, the depth is better split among blocks, each of which would have to compute all the offsets again.
inline constexpr int kMaxOffsetConvChannels = 128;

// f32 on the host, as pack_filter takes them. A bias is optional.
struct HostFilter {
  ConstView weight, bias;
};

struct OffsetFilter {
  Filter sampling, offsets;
  std::optional<Filter> mask;
  std::optional<Filter> both;  // For the one kernel: offsets, then mask, then zeros, in kPredictedColumns outputs.
};

// Without a weight in `mask`, it is v1.
OffsetFilter pack_offset_filter(const Device& device, DType dtype, const ConvParams& params, const HostFilter& sampling,
                                const HostFilter& offsets, const HostFilter& mask);

// The output's shape is conv_shape(filter.sampling, input).
size_t offset_conv_scratch_bytes(const OffsetFilter& filter, const Device& device, const Shape& input);
void offset_conv(const Queue& queue, const OffsetFilter& filter, const ConvTensors& io,
                 const TileOverride& forced = {});

namespace cuda {

inline constexpr int kPredictedColumns = 32;

void offset_conv(const Queue& queue, const ConvProblem& conv, const Filter& both, bool masked,
                 const TileOverride& forced);

}  // namespace cuda
}  // namespace ws
