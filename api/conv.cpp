#include "kernels/conv/conv.h"

#include "api/conv_options.h"
#include "api/device.h"
#include "kernels/deform_conv/deform_conv.h"

using namespace ws;
using namespace ws::api;

struct ws_filter {
  Filter filter;
};

namespace {

ConvTensors tensors_from(const ws_tensor* input, const ws_tensor* residual, const ws_tensor* output) {
  return {view_from(deref(input, "input")), optional_view_from(residual, "residual"),
          view_from(deref(output, "output"))};
}

}  // namespace

ws_status ws_filter_create(const ws_device* device, const ws_tensor* weight, const ws_tensor* bias,
                           const ws_filter_options* given, ws_filter** filter) {
  return create(filter, [&] {
    const ws_filter_options options = read_options(given);
    const View weights = view_from(deref(weight, "weight"));
    ConvParams params = conv_params_from(options, weights.shape);
    params.activation = enum_from<Activation>(options.activation, WS_SIGMOID, "activation");
    const auto dtype = enum_from<DType>(options.dtype, WS_BF16, "dtype");
    const View biases = optional_view_from(bias, "bias");
    return new ws_filter{options.deformable
                             ? pack_deformable_filter(device_from(device), dtype, params, weights, biases)
                             : pack_filter(device_from(device), dtype, params, weights, biases)};
  });
}

void ws_filter_free(ws_filter* filter) { delete filter; }

ws_status ws_filter_measure(const ws_device* device, const ws_filter* filter, const ws_shape* input, ws_shape* output,
                            size_t* scratch_bytes) {
  return guarded([&] {
    const Filter& packed = deref(filter, "filter").filter;
    deref(output, "output") = shape_to_c(conv_shape(packed, shape_from(deref(input, "input"))));
    deref(scratch_bytes, "scratch_bytes") = conv_scratch_bytes(packed, device_from(device));
  });
}

ws_status ws_conv_enqueue(const ws_filter* filter, const ws_tensor* input, const ws_tensor* residual,
                          const ws_tensor* output, const ws_queue* queue) {
  return enqueue(
      queue, [&](const Queue& on) { conv(on, deref(filter, "filter").filter, tensors_from(input, residual, output)); });
}

ws_status ws_deform_conv_enqueue(const ws_filter* filter, const ws_tensor* input, const ws_tensor* offsets,
                                 const ws_tensor* mask, const ws_tensor* residual, const ws_tensor* output,
                                 const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    deform_conv(on, deref(filter, "filter").filter, tensors_from(input, residual, output),
                {view_from(deref(offsets, "offsets")), optional_view_from(mask, "mask")});
  });
}
