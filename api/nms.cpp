#include "kernels/nms/nms.h"

#include "api/device.h"

using namespace ws;
using namespace ws::api;

namespace {

BoxForm form_from(const ws_nms_options& options) {
  return enum_from<BoxForm>(options.form, WS_BOX_QUADRILATERAL, "form");
}

}  // namespace

ws_status ws_nms_scratch_bytes(const ws_device* device, int64_t boxes, const ws_nms_options* options, size_t* bytes) {
  return guarded(
      [&] { deref(bytes, "bytes") = nms_scratch_bytes(device_from(device), form_from(read_options(options)), boxes); });
}

ws_status ws_nms_enqueue(const ws_tensor* boxes, const ws_tensor* scores, const ws_tensor* classes, float iou_threshold,
                         const ws_nms_options* given, const ws_tensor* kept, const ws_tensor* count,
                         const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    const ws_nms_options options = read_options(given);
    NmsParams params{form_from(options), iou_threshold};
    if (options.filter_scores) params.score_threshold = options.score_threshold;
    nms(on, params,
        {view_from(deref(boxes, "boxes")), view_from(deref(scores, "scores")), optional_view_from(classes, "classes"),
         view_from(deref(kept, "kept")), view_from(deref(count, "count"))});
  });
}

ws_status ws_locality_nms_scratch_bytes(const ws_device* device, int64_t quads, size_t* bytes) {
  return guarded([&] { deref(bytes, "bytes") = locality_nms_scratch_bytes(device_from(device), quads); });
}

ws_status ws_locality_nms_enqueue(const ws_tensor* quads, const ws_tensor* scores, float iou_threshold,
                                  const ws_locality_nms_options* options, const ws_tensor* kept_quads,
                                  const ws_tensor* kept_scores, const ws_tensor* count, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    locality_nms(on, {iou_threshold, read_options(options).score_threshold},
                 {view_from(deref(quads, "quads")), view_from(deref(scores, "scores")),
                  view_from(deref(kept_quads, "kept_quads")), view_from(deref(kept_scores, "kept_scores")),
                  view_from(deref(count, "count"))});
  });
}
