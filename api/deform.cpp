#include "api/conv_options.h"
#include "api/device.h"
#include "kernels/deform_conv/training.h"

using namespace ws;
using namespace ws::api;

namespace {

// The tensors that every call has, and the parameters, whose window follows from the weight.
struct Arguments {
  Arguments(const ws_deform_conv_tensors* inputs, const ws_deform_conv_options* given)
      : input(view_from(deref(deref(inputs, "inputs").input, "input"))),
        offsets(view_from(deref(inputs->offsets, "offsets"))),
        weight(view_from(deref(inputs->weight, "weight"))),
        params(conv_params_from(read_options(given), weight.shape)) {}

  ConstView input, offsets, weight;
  ConvParams params;
};

}  // namespace

ws_status ws_deform_conv_forward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                               const ws_deform_conv_options* options, size_t* bytes) {
  return guarded([&] {
    const Arguments call(inputs, options);
    deref(bytes, "bytes") =
        deform_conv_scratch_bytes(device_from(device), call.params, call.input.dtype, call.weight.shape);
  });
}

ws_status ws_deform_conv_forward_enqueue(const ws_deform_conv_tensors* inputs, const ws_deform_conv_options* options,
                                         const ws_tensor* output, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    const Arguments call(inputs, options);
    deform_conv(on, call.params, {call.weight, optional_view_from(inputs->bias, "bias")},
                {call.input, {}, view_from(deref(output, "output"))},
                {call.offsets, optional_view_from(inputs->mask, "mask")});
  });
}

ws_status ws_deform_conv_backward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                                const ws_deform_conv_options* options, size_t* bytes) {
  return guarded([&] {
    const Arguments call(inputs, options);
    const DeviceScope scope(device_from(device));  // The size of a sort depends on the GPU.
    deref(bytes, "bytes") = deform_conv_backward_scratch_bytes(device_from(device), call.params, call.input.dtype,
                                                               call.input.shape, call.weight.shape, call.offsets.shape);
  });
}

ws_status ws_deform_conv_backward_enqueue(const ws_deform_conv_tensors* inputs, const ws_deform_conv_options* options,
                                          const ws_tensor* output_gradient, const ws_deform_conv_tensors* gradients,
                                          const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    const Arguments call(inputs, options);
    const ws_deform_conv_tensors& wanted = deref(gradients, "gradients");
    deform_conv_backward(on, call.params,
                         {call.input,
                          call.weight,
                          {call.offsets, optional_view_from(inputs->mask, "mask")},
                          view_from(deref(output_gradient, "output_gradient"))},
                         {optional_view_from(wanted.input, "the input's gradient"),
                          optional_view_from(wanted.offsets, "the offsets' gradient"),
                          optional_view_from(wanted.mask, "the mask's gradient"),
                          optional_view_from(wanted.weight, "the weight's gradient"),
                          optional_view_from(wanted.bias, "the bias's gradient")});
  });
}
