// A convolution with seeded data, as the reference and the library each take it. The benchmarks use it too.
#pragma once

#include <cmath>

#include "kernels/conv/conv.h"
#include "kernels/deform_conv/deform_conv.h"
#include "tests/reference/conv.h"
#include "tests/support/tensors.h"

namespace ws::testing {

inline const char* activation_name(Activation activation) {
  constexpr const char* kNames[] = {"identity", "relu", "relu6", "sigmoid", "hard_swish", "silu", "gelu"};
  return kNames[static_cast<int>(activation)];
}

inline reference::Axis reference_axis(const WindowAxis& axis) {
  return {axis.size, axis.stride, axis.dilation, axis.pad_before, axis.pad_after};
}

struct ConvCase {
  std::string name;
  Shape input;
  int outputs;
  ConvParams params;
  bool bias = true, residual = false;
  int offset_groups = 0;  // Above 0, the convolution is deformable.
  double offset_deviation = 2;
  bool mask = true;
};

inline reference::Conv seeded_conv(const ConvCase& example, DType dtype) {
  const Window& window = example.params.window;
  const int64_t channels = example.input[3] / example.params.groups;
  reference::Conv conv{reference_axis(window.y),
                       reference_axis(window.x),
                       example.params.groups,
                       activation_name(example.params.activation),
                       random_tensor(example.input, 1, dtype),
                       random_tensor({example.outputs, channels, window.y.size, window.x.size}, 2, dtype,
                                     1 / std::sqrt(static_cast<double>(channels * window.taps())))};
  const Shape out = conv.output_shape();
  const int64_t samples = int64_t{example.offset_groups} * window.taps();
  if (example.bias) conv.bias = random_tensor({example.outputs}, 3);
  if (example.residual) conv.residual = random_tensor(out, 4, dtype);
  if (samples > 0)
    conv.offsets = random_tensor({out[0], out[1], out[2], 2 * samples}, 5, dtype, example.offset_deviation);
  if (samples > 0 && example.mask) conv.mask = random_tensor({out[0], out[1], out[2], samples}, 6, dtype);
  return conv;
}

struct ConvCall {
  ConvCall(Rig& rig, const ConvParams& params, const reference::Conv& conv, DType dtype) : rig(rig) {
    const std::vector<float> weight = conv.weight.floats(), bias = conv.bias.floats();
    deformable = conv.offsets.shape.rank() > 0;
    filter = pack_filter(rig.queue().device, dtype, params, {weight.data(), DType::f32, conv.weight.shape},
                         {bias.empty() ? nullptr : bias.data(), DType::f32, conv.bias.shape},
                         deformable ? FilterUse::deformable : FilterUse::dense);
    io = {rig.input(conv.input, dtype), rig.input(conv.residual, dtype), rig.output(dtype, conv.output_shape())};
    deformation = {rig.input(conv.offsets, dtype), rig.input(conv.mask, dtype)};
    rig.reserve_scratch(conv_scratch_bytes(filter, rig.queue().device));
  }

  void launch(const TileOverride& forced = {}) const {
    deformable ? deform_conv(rig.queue(), filter, io, deformation, forced) : conv(rig.queue(), filter, io, forced);
  }

  Tensor run(const TileOverride& forced = {}) const {
    launch(forced);
    return rig.read(io.output);
  }

  Rig& rig;
  bool deformable;
  Filter filter;
  ConvTensors io;
  Deformation deformation;
};

}  // namespace ws::testing
