// A deformable convolution with plain weights, forward and backward. The benchmarks use it too.
#pragma once

#include "kernels/deform_conv/training.h"
#include "tests/reference/deform_gradients.h"
#include "tests/support/conv_call.h"

namespace ws::testing {

struct DeformTrainingCall {
  DeformTrainingCall(Rig& rig, const ConvParams& params, const reference::Conv& conv, const Tensor& output_gradient,
                     DType dtype)
      : rig(rig),
        params(params),
        weights{rig.input(conv.weight, dtype), rig.input(conv.bias)},
        io{rig.input(conv.input, dtype), rig.input(conv.residual, dtype), rig.output(dtype, conv.output_shape())},
        inputs{io.input,
               weights.weight,
               {rig.input(conv.offsets, dtype), rig.input(conv.mask, dtype)},
               rig.input(output_gradient, dtype)},
        gradients{rig.output(dtype, conv.input.shape), rig.output(dtype, conv.offsets.shape),
                  conv.mask.empty() ? View{} : rig.output(dtype, conv.mask.shape), rig.output(dtype, conv.weight.shape),
                  rig.output(dtype, {conv.weight.shape[0]})} {}

  void reserve_forward() const {
    rig.reserve_scratch(deform_conv_scratch_bytes(rig.queue().device, params, io.input.dtype, weights.weight.shape));
  }

  void reserve_backward() const {
    rig.reserve_scratch(deform_conv_backward_scratch_bytes(rig.queue().device, params, io.input.dtype, io.input.shape,
                                                           weights.weight.shape, inputs.deformation.offsets.shape));
  }

  void launch_forward() const { deform_conv(rig.queue(), params, weights, io, inputs.deformation); }

  void launch_backward(int max_chunk_rows = INT32_MAX) const {
    deform_conv_backward(rig.queue(), params, inputs, gradients, max_chunk_rows);
  }

  Tensor forward() const {
    reserve_forward();
    launch_forward();
    return rig.read(io.output);
  }

  // A gradient that was not asked for comes back empty.
  reference::DeformGradients backward(int max_chunk_rows = INT32_MAX) const {
    reserve_backward();
    launch_backward(max_chunk_rows);
    const auto read = [&](const View& view) { return view.data ? rig.read(view) : Tensor(); };
    return {read(gradients.input), read(gradients.offsets), read(gradients.mask), read(gradients.weight),
            read(gradients.bias)};
  }

  Rig& rig;
  ConvParams params;
  PlainWeights weights;
  ConvTensors io;
  DeformBackwardInputs inputs;
  DeformGradients gradients;
};

}  // namespace ws::testing
