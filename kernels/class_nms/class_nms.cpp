#include "kernels/class_nms/class_nms.h"

#include <algorithm>

namespace ws {
namespace {

// The problem's sizes, without its data.
ClassNmsProblem measure(const ClassNmsParams& params, const Shape& boxes, const Shape& scores) {
  require(scores.rank() == 3 && scores.count() <= Shape::kMaxSize && scores[0] * scores[1] <= Shape::kMaxSize,
          "scores is {}, expected [images, classes, n] with at most 2^30 in all", scores);
  const bool shared = boxes.rank() == 4 && boxes[1] == 1;
  require(boxes == Shape{scores[0], shared ? 1 : scores[1], scores[2], coordinates_of(params.form)},
          "boxes is {}, expected [{}, 1 or {}, {}, {}]", boxes, scores[0], scores[1], scores[2],
          coordinates_of(params.form));
  require(params.candidates >= 0, "candidates is {}, expected at least 0", params.candidates);
  require(params.limits.iou_threshold >= 0, "iou_threshold is {}, expected at least 0", params.limits.iou_threshold);
  const int size = static_cast<int>(scores[2]), candidates = std::min(size, params.candidates);
  return {.form = params.form,
          .fixed_limits = params.limits,
          .lists = static_cast<int>(scores[0] * scores[1]),
          .lists_sharing_boxes = shared ? static_cast<int>(scores[1]) : 1,
          .size = size,
          .candidates = candidates,
          .capacity = clamped_index(params.limits.most_kept, candidates)};
}

}  // namespace

Shape class_nms_shape(const ClassNmsParams& params, const Shape& boxes, const Shape& scores) {
  return {scores[0], scores[1], measure(params, boxes, scores).capacity};
}

size_t class_nms_scratch_bytes(const Device& device, const ClassNmsParams& params, const Shape& boxes,
                               const Shape& scores) {
  const ClassNmsProblem problem = measure(params, boxes, scores);
  if (problem.lists == 0 || problem.capacity == 0) return 0;
  return (device.is_cuda() ? cuda::class_nms_scratch_bytes : cpu::class_nms_scratch_bytes)(device, problem);
}

void class_nms(const Queue& queue, const ClassNmsParams& params, const ClassNmsTensors& io) {
  ClassNmsProblem problem = measure(params, io.boxes.shape, io.scores.shape);
  require_tensor("boxes", io.boxes, DType::f32, io.boxes.shape);
  require_tensor("scores", io.scores, DType::f32, io.scores.shape);
  if (io.limits.data) require_tensor("limits", io.limits, DType::f32, {3});
  require_tensor("kept", io.kept, DType::i64, class_nms_shape(params, io.boxes.shape, io.scores.shape));
  require_scratch(queue, class_nms_scratch_bytes(queue.device, params, io.boxes.shape, io.scores.shape));
  if (io.kept.shape.count() == 0) return;
  problem.boxes = io.boxes.as<float>();
  problem.scores = io.scores.as<float>();
  problem.given_limits = io.limits.as<float>();
  problem.kept = io.kept.as<int64_t>();
  (queue.is_cuda() ? cuda::class_nms : cpu::class_nms)(queue, problem);
}

}  // namespace ws
