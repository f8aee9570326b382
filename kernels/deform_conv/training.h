// Deformable convolution for training: weights that lie on the device and change every step, and the backward pass.
// Layouts and the border rule are those of deform_conv.h.
//
// The slope of a sample is the one to the right, also at whole positions and at exactly -1. A position that is not
// finite has no gradient. Sums are fp32; in f16 and bf16, a sample and its gradient are each rounded once on the way to
// and from a product. Nothing is added atomically, so every gradient repeats bit for bit for the same shapes, device
// and thread count.
#pragma once

#include "kernels/deform_conv/deform_conv.h"

namespace ws {

// On the queue's device. Each is f32 or of the input's type.
struct PlainWeights {
  ConstView weight;  // [out, in / groups, kernel height, kernel width]
  ConstView bias;    // Optional. [out]
};

Shape deform_conv_shape(const ConvParams& params, const Shape& input, const Shape& weight);
size_t deform_conv_scratch_bytes(const Device& device, const ConvParams& params, DType dtype, const Shape& weight);
void deform_conv(const Queue& queue, const ConvParams& params, const PlainWeights& weights, const ConvTensors& io,
                 const Deformation& deformation);

struct DeformBackwardInputs {
  ConstView input, weight;
  Deformation deformation;
  ConstView output_gradient;  // Of the input's type.
};

// Each is optional, is shaped as its tensor, and is overwritten. The first three have their tensor's type; the last two
// are f32 or of the input's type.
struct DeformGradients {
  View input, offsets, mask, weight, bias;
};

// Beside two copies of the weights: a fixed budget for columns, and at most another, or one image, for fp32 sums.
size_t deform_conv_backward_scratch_bytes(const Device& device, const ConvParams& params, DType dtype,
                                          const Shape& input, const Shape& weight, const Shape& offsets);
// Tests may ask for chunks of fewer output pixels than the budget holds.
void deform_conv_backward(const Queue& queue, const ConvParams& params, const DeformBackwardInputs& inputs,
                          const DeformGradients& gradients, int max_chunk_rows = INT32_MAX);

}  // namespace ws
