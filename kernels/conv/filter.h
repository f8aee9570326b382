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
};

// A deformable filter is packed for the tile engine alone; a dense one also for the special cases that suit it.
enum class FilterUse { dense, deformable };

// Convolution weights, packed once for one device and storage type. Immutable, and good for every input size.
struct Filter {
  Device device;
  DType dtype;
  ConvParams params;
  int in_channels, out_channels;
  Buffer tiled;      // For the tile engine. Empty if `depthwise` is there.
  Buffer depthwise;  // f32 [tap][channel].
  Buffer winograd;   // CPU only.
  Buffer bias;       // f32, or empty.
  Buffer sampled;    // For deformable convolution on the Hopper path, where that suits.
};

// `weight` is f32 [out, in / groups, kernel height, kernel width] and the optional `bias` f32 [out], on the host.
Filter pack_filter(const Device& device, DType dtype, const ConvParams& params, const ConstView& weight,
                   const ConstView& bias, FilterUse use = FilterUse::dense);

struct ConvTensors {
  ConstView input;     // [batch, height, width, in]
  ConstView residual;  // Optional, shaped as the output; may be the output itself.
  View output;         // [batch, out height, out width, out]
};

// A checked call, as the back ends take it.
struct ConvProblem {
  const void* input;
  MapSize in, out;
  Window window;
  Product product;
  const void* sampled_weights = nullptr;
};

Shape conv_shape(const Filter& filter, const Shape& input);
size_t conv_scratch_bytes(const Filter& filter, const Device& device);
ConvProblem checked_problem(const Queue& queue, const Filter& filter, const ConvTensors& io);

}  // namespace ws
