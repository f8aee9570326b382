// 2-D convolution on channels-last maps, with zero padding and fp32 sums. Results repeat bit for bit for the same
// shapes, device and thread count. A value that is not finite may spoil a tile of 4x4 outputs, a dilation apart.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

// Shape and scratch: conv_shape and conv_scratch_bytes.
void conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const TileOverride& forced = {});

// For operators that make calls of their own, unchecked. The padding may be negative.
void run_conv(const Queue& queue, const Filter& filter, const ConvProblem& problem, const TileOverride& forced = {});

namespace cpu {
void conv(const Queue& queue, const ConvProblem& problem);
void depthwise_conv(const Queue& queue, const ConvProblem& problem, const float* weights);
}  // namespace cpu

namespace cuda {
void conv(const Queue& queue, const ConvProblem& problem, const TileOverride& forced);
void depthwise_conv(const Queue& queue, const ConvProblem& problem, const float* weights);
}  // namespace cuda

}  // namespace ws
