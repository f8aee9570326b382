#include "kernels/roi/roi.h"

#include "api/device.h"

using namespace ws;
using namespace ws::api;

namespace {

template <class T>
T or_default(T value, T fallback) {
  return value == 0 ? fallback : value;
}

RoiParams params_from(const ws_roi_options* given) {
  const ws_roi_options options = read_options(given);
  const RoiParams defaults;
  return {.op = enum_from<RoiOp>(options.op, WS_ROI_ROTATE, "op"),
          .height = or_default(options.height, defaults.height),
          .width = or_default(options.width, defaults.width),
          .spatial_scale = or_default(options.spatial_scale, defaults.spatial_scale),
          .sampling_ratio = options.sampling_ratio,
          .aligned = options.unaligned == 0,
          .group_size = options.group_size,
          .offset_scale = or_default(options.offset_scale, defaults.offset_scale),
          .clockwise = options.clockwise != 0,
          .deterministic = options.deterministic != 0,
          .feature_layout = enum_from<Layout>(options.feature_layout, WS_CHANNELS_FIRST, "feature_layout"),
          .result_layout = enum_from<Layout>(options.result_layout, WS_CHANNELS_FIRST, "result_layout"),
          .offset_layout = enum_from<Layout>(options.offset_layout, WS_CHANNELS_FIRST, "offset_layout")};
}

RoiInputs inputs_from(const ws_tensor* features, const ws_tensor* rois, const ws_tensor* offsets) {
  return {view_from(deref(features, "features")), view_from(deref(rois, "rois")),
          optional_view_from(offsets, "offsets")};
}

}  // namespace

ws_status ws_roi_measure(const ws_device* device, const ws_roi_options* options, const ws_tensor* features,
                         int64_t roi_count, ws_shape* result, size_t* scratch_bytes, size_t* backward_scratch_bytes) {
  return guarded([&] {
    const RoiParams params = params_from(options);
    const Device& on = device_from(device);
    const View map = view_from(deref(features, "features"));
    if (result) *result = shape_to_c(roi_shape(params, map.shape, roi_count));
    if (scratch_bytes) *scratch_bytes = roi_scratch_bytes(params, on, map.dtype, map.shape, roi_count);
    if (backward_scratch_bytes) {
      *backward_scratch_bytes = roi_backward_scratch_bytes(params, on, map.dtype, map.shape, roi_count);
    }
  });
}

ws_status ws_roi_enqueue(const ws_roi_options* options, const ws_tensor* features, const ws_tensor* rois,
                         const ws_tensor* offsets, const ws_tensor* result, const ws_tensor* widths,
                         const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    roi_forward(on, params_from(options), inputs_from(features, rois, offsets), view_from(deref(result, "result")),
                optional_view_from(widths, "widths"));
  });
}

ws_status ws_roi_backward_enqueue(const ws_roi_options* options, const ws_tensor* features, const ws_tensor* rois,
                                  const ws_tensor* offsets, const ws_tensor* result_gradient,
                                  const ws_tensor* feature_gradient, const ws_tensor* offset_gradient,
                                  const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    roi_backward(on, params_from(options), inputs_from(features, rois, offsets),
                 view_from(deref(result_gradient, "result_gradient")),
                 {optional_view_from(feature_gradient, "feature_gradient"),
                  optional_view_from(offset_gradient, "offset_gradient")});
  });
}
