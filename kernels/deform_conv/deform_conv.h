// Deformable convolution, forward: v2 with a mask, v1 without. Samples are bilinear, with zeros outside the image; a
// position that is not finite contributes nothing. Positions and sums are fp32. Results repeat bit for bit for the same
// shapes and device.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

// Both are f32 or of the input's type, the same for the two. The number of offset groups follows from the shape.
struct Deformation {
  ConstView offsets;  // [batch, out height, out width, offset groups * taps * 2]: (dy, dx) per tap, in input pixels.
  ConstView mask;     // Optional. [batch, out height, out width, offset groups * taps]; no sigmoid is applied.
};

// Takes a filter packed with FilterUse::deformable. Shape and scratch: conv_shape and conv_scratch_bytes.
void deform_conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const Deformation& deformation,
                 const TileOverride& forced = {});

struct DeformProblem {
  ConvProblem conv;
  const void* offsets;
  const void* mask;
  int offset_groups;
  bool f32_offsets;
};

namespace cpu {
void deform_conv(const Queue& queue, const DeformProblem& problem);
}

namespace cuda {
void deform_conv(const Queue& queue, const DeformProblem& problem, const TileOverride& forced);
}

}  // namespace ws
