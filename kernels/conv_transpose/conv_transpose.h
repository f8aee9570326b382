// Transposed 2-D convolution on channels-last maps, as ONNX's ConvTranspose: input i and tap k add to output
// i * stride + k * dilation - pad_before. Sums are fp32, and results repeat as those of conv do.
//
// Outputs that lie a stride apart (a phase) use the same taps, and are an ordinary convolution of the input. Phases
// that read the same inputs share one product, whose result is then spread over the output. So no zeros are put between
// the inputs or the taps.
#pragma once

#include <vector>

#include "kernels/conv/filter.h"

namespace ws {

inline constexpr int kMaxTransposedStride = 64;

struct ConvTransposeParams {
  Window window;  // Its pads cut the output, and negative ones widen it.
  int groups = 1;
  Activation activation = Activation::identity;
  Padding padding = Padding::given;  // The others give input * stride outputs.
  int extra_y = 0, extra_x = 0;      // ONNX's output_padding: more outputs at the bottom and the right.
  int height = 0, width = 0;         // ONNX's output_shape, or 0. The pads then follow from it.
};

// Neighbouring phases along one axis. Output q * stride + phase, before any is cut, reads the inputs from q - lag on.
struct Phases {
  int first, count;
  int taps, lag;
};

struct PhaseFilter {
  Phases y, x;
  Filter filter;  // Its outputs are [group][phase down][phase across][channel of the group].
};

struct TransposedFilter {
  ConvTransposeParams params;
  int out_channels;
  std::vector<PhaseFilter> parts;  // Never empty.
};

// `weight` is f32 [in, out / groups, kernel height, kernel width] and the optional `bias` f32 [out], on the host.
TransposedFilter pack_transposed_filter(const Device& device, DType dtype, const ConvTransposeParams& params,
                                        const ConstView& weight, const ConstView& bias);

Shape conv_transpose_shape(const TransposedFilter& filter, const Shape& input);
size_t conv_transpose_scratch_bytes(const TransposedFilter& filter, const Device& device, const Shape& input);
void conv_transpose(const Queue& queue, const TransposedFilter& filter, const ConstView& input, const View& output);

// Where the phases of a product's pixel go along one axis: to origin + pixel * stride and on, if that is inside.
struct SpreadAxis {
  int origin, stride, phases;
};

struct SpreadProblem {
  DType dtype;
  const void* results;
  void* output;
  MapSize grid, out;
  SpreadAxis y, x;
  int groups;
};

namespace cpu {
// On the calling thread, and for one image.
void spread_phases(const SpreadProblem& problem);
}  // namespace cpu

namespace cuda {
void spread_phases(const Queue& queue, const SpreadProblem& problem);
}

}  // namespace ws
