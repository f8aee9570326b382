// Deformable convolution, forward: v2 with a mask, v1 without. Samples are bilinear, with zeros outside the image; a
// position that is not finite contributes nothing. Positions and sums are fp32. Results repeat bit for bit for the same
// shapes and device. Narrow groups are multiplied in bundles (bundles.h), so a value that is not finite may spoil the
// same pixel's outputs in the other groups of its bundle. The Hopper path blends f16 samples in f16.
// training.h has the backward pass.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

// Both are f32 or of the input's type, the same for the two. The number of offset groups follows from the shape.
struct Deformation {
  ConstView offsets;  // [batch, out height, out width, offset groups * taps * 2]: (dy, dx) per tap, in input pixels.
  ConstView mask;     // Optional. [batch, out height, out width, offset groups * taps]; no sigmoid is applied.
};

// As pack_filter with FilterUse::deformable, but several times faster to run when the filter is depthwise or its groups
// are narrow. The result's `params.groups` counts bundles.
Filter pack_deformable_filter(const Device& device, DType dtype, const ConvParams& params, const ConstView& weight,
                              const ConstView& bias);

// Takes a filter from pack_deformable_filter, or one packed with FilterUse::deformable.
// Shape and scratch: conv_shape and conv_scratch_bytes.
void deform_conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const Deformation& deformation,
                 const TileOverride& forced = {});

struct DeformProblem {
  ConvProblem conv;
  const void* offsets;
  const void* mask;
  int offset_groups;
  bool f32_offsets;
};

int offset_group_count(const Shape& offsets, const Window& window, int in_channels);
DeformProblem checked_deformation(const ConvProblem& conv, const Deformation& deformation);

// The depthwise forms take f32 weights [tap][channel].
namespace cpu {
void deform_conv(const Queue& queue, const DeformProblem& problem);
void depthwise_deform_conv(const Queue& queue, const DeformProblem& problem, const float* weights);
}  // namespace cpu

namespace cuda {
void deform_conv(const Queue& queue, const DeformProblem& problem, const TileOverride& forced);
void depthwise_deform_conv(const Queue& queue, const DeformProblem& problem, const float* weights);
}  // namespace cuda

}  // namespace ws
