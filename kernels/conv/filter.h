#pragma once

#include "kernels/core/buffer.h"
#include "kernels/core/product.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/core/window.h"

namespace ws {

struct ConvParams {
  Window window;
  int groups = 1;
  Activation activation = Activation::identity;
  Padding padding = Padding::given;  // Dense convolution only.
};

// A deformable filter is packed for the tile engine alone; a dense one also for the special cases that suit it.
enum class FilterUse { dense, deformable };

// Convolution weights, packed once for one device and storage type. Immutable, and good for every input size.
struct Filter {
  Device device;
  DType dtype;
  ConvParams params;
  int in_channels, out_channels;
  Buffer tiled;      // For the tile engine. Empty if `depthwise` or `direct` is there.
  Buffer depthwise;  // f32 [tap][channel].
  Buffer winograd;   // CPU only.
  Buffer bias;       // f32, or empty.
  Buffer sampled;    // For deformable convolution on the Hopper path, where that suits.
  Buffer direct;     // CPU only.
};

// `weight` is f32 [out, in / groups, kernel height, kernel width] and the optional `bias` f32 [out], on the host.
Filter pack_filter(const Device& device, DType dtype, const ConvParams& params, const ConstView& weight,
                   const ConstView& bias, FilterUse use = FilterUse::dense);

// The place of a result within an output that has more channels, whose others are left as they are.
struct ChannelSlot {
  int first = 0, all = 0;  // With `all` 0, the result is the whole output.
};

// A pointwise filter also takes [..., in] of any rank, and gives [..., out].
struct ConvTensors {
  ConstView input;     // [batch, height, width, in]
  ConstView residual;  // Optional, shaped as the output; may be the output itself.
  View output;         // [batch, out height, out width, out]
  ChannelSlot slot{};  // Dense convolution without a residual only.
};

// A checked call, as the back ends take it.
struct ConvProblem {
  const void* input;
  MapSize in, out;
  Window window;
  Product product;
  const void* sampled_weights = nullptr;
};

Shape conv_shape(const Filter& filter, const Shape& input, const ChannelSlot& slot = {});
size_t conv_scratch_bytes(const Filter& filter, const Device& device);
void require_same_device(const Queue& queue, const Filter& filter);
// Without a residual, and for an output that has just these channels.
ConvProblem conv_problem(const Queue& queue, const Filter& filter, const void* input, const MapSize& in,
                         const Window& window, void* output, const MapSize& out);
ConvProblem checked_problem(const Queue& queue, const Filter& filter, const ConvTensors& io);

}  // namespace ws
