#include "nets/detection/detect.h"

#include "api/handles.h"
#include "nets/deformable/trace.h"
#include "nets/detection/segment.h"

using namespace ws;
using namespace ws::api;

namespace {

struct OwnedObjects : ws_objects {
  explicit OwnedObjects(const std::vector<DetectedObject>& found) : ws_objects{} {
    for (const DetectedObject& object : found) {
      std::ranges::copy(object.box, rows.emplace_back(ws_object{object.image, object.label, object.score}).box);
    }
    objects = rows.data();
    count = rows.size();
  }

  std::vector<ws_object> rows;
};

std::vector<ImageView> images_from(const ws_image* images, size_t count) {
  std::vector<ImageView> views;
  for (const ws_image& image : array(images, count, "images")) views.push_back(image_from(&image));
  return views;
}

DetectOptions options_from(const ws_detect_options* given) {
  const double min_score = read_options(given).min_score;
  return min_score == 0 ? DetectOptions{} : DetectOptions{static_cast<float>(std::max(min_score, 0.0))};
}

Context& detecting(ws_context* context) { return context_for(WS_TASK_DETECT, context).context; }
Context& segmenting(ws_context* context) { return context_for(WS_TASK_SEGMENT, context).context; }

}  // namespace

ws_status ws_detect(ws_context* context, const ws_image* images, size_t count, const ws_detect_options* options,
                    ws_objects** objects) {
  return create(objects, [&] {
    return new OwnedObjects(detect(detecting(context), images_from(images, count), options_from(options)));
  });
}

void ws_objects_free(ws_objects* objects) { delete static_cast<OwnedObjects*>(objects); }

ws_status ws_detect_capacity(const ws_context* context, size_t* capacity) {
  return guarded(
      [&] { deref(capacity, "capacity") = detection_capacity(context_for(WS_TASK_DETECT, context).context); });
}

ws_status ws_detect_enqueue(ws_context* context, const ws_image* images, size_t count, const ws_detect_options* options,
                            const ws_detect_results* results, void* stream, int32_t* overflow) {
  return guarded([&] {
    const ws_detect_results& to = deref(results, "results");
    enqueue_detect(detecting(context), images_from(images, count), options_from(options),
                   {to.boxes, to.scores, to.labels, to.counts}, stream, overflow);
  });
}

ws_status ws_segment(ws_context* context, const ws_image* images, size_t count, uint8_t* const* labels) {
  return guarded([&] { segment(segmenting(context), images_from(images, count), array(labels, count, "labels")); });
}

ws_status ws_segment_enqueue(ws_context* context, const ws_image* images, size_t count, uint8_t* const* labels,
                             void* stream, int32_t* overflow) {
  return guarded([&] {
    enqueue_segment(segmenting(context), images_from(images, count), array(labels, count, "labels"), stream, overflow);
  });
}

ws_status ws_trace_offsets(const ws_model* model, const ws_image* image, const float* point, const float* box,
                           int32_t offset_group, char** json) {
  return create(json, [&] {
    TraceRequest request{{deref(point, "point"), point[1]}, std::nullopt, offset_group};
    if (box) request.box = {box[0], box[1], box[2], box[3]};
    return owned_text(trace_offsets(deref(model, "model").model, image_from(image), request));
  });
}
