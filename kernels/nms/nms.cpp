#include "kernels/nms/nms.h"

#include <algorithm>

#include "kernels/core/carver.h"
#include "kernels/nms/runs.h"

namespace ws {
namespace {

void require_box_count(int64_t boxes) {
  require(boxes >= 0 && boxes <= Shape::kMaxSize, "there are {} boxes, expected 0 to 2^30", boxes);
}

// Returns the number of boxes.
int require_scored_boxes(std::string_view name, const ConstView& boxes, int coordinates, const ConstView& scores) {
  require_floats(name, boxes);
  require(boxes.shape.rank() == 2 && boxes.shape[1] == coordinates, "{} is {}, expected [n, {}]", name, boxes.shape,
          coordinates);
  require_floats("scores", scores);
  require_tensor("scores", scores, scores.dtype, {boxes.shape[0]});
  return static_cast<int>(boxes.shape[0]);
}

void require_threshold(std::string_view name, float threshold) {
  require(threshold >= 0, "{} is {}, expected at least 0", name, threshold);
}

struct MergeScratch {
  float *quads, *scores;
  int64_t* kept;
  Run* runs;
};

MergeScratch lay_out_merge(Carver& carver, const Device& device, int64_t quads) {
  return {carver.take<float>(quads * 8), carver.take<float>(quads), carver.take<int64_t>(quads),
          carver.take<Run>(device.is_cuda() ? quads : 0)};
}

}  // namespace

size_t nms_scratch_bytes(const Device& device, BoxForm form, int64_t boxes) {
  require_box_count(boxes);
  return boxes == 0 ? 0 : (device.is_cuda() ? cuda::nms_scratch_bytes : cpu::nms_scratch_bytes)(form, boxes);
}

void nms(const Queue& queue, const NmsParams& params, const NmsTensors& io) {
  const int size = require_scored_boxes("boxes", io.boxes, coordinates_of(params.form), io.scores);
  if (io.classes.data || io.classes.shape.rank() > 0) require_tensor("classes", io.classes, DType::i64, {size});
  require_tensor("kept", io.kept, DType::i64, {io.kept.shape.back()});
  require_tensor("count", io.count, DType::i64, {1});
  require_threshold("iou_threshold", params.iou_threshold);
  const float score_threshold = params.score_threshold.value_or(0.0f);
  require(!std::isnan(score_threshold), "score_threshold is NaN, expected a number");
  require_scratch(queue, nms_scratch_bytes(queue.device, params.form, size));
  (queue.is_cuda() ? cuda::nms : cpu::nms)(
      queue,
      {params.form, params.iou_threshold, score_threshold, params.score_threshold.has_value(),
       AnyFloats{io.boxes.data, io.boxes.dtype}, AnyFloats{io.scores.data, io.scores.dtype}, io.classes.as<int64_t>(),
       io.kept.as<int64_t>(), io.count.as<int64_t>(), size, static_cast<int>(io.kept.shape[0])});
}

size_t locality_nms_scratch_bytes(const Device& device, int64_t quads) {
  const size_t for_nms = nms_scratch_bytes(device, BoxForm::quadrilateral, quads);
  return for_nms + carved_bytes([&](Carver& carver) { lay_out_merge(carver, device, quads); });
}

void locality_nms(const Queue& queue, const LocalityNmsParams& params, const LocalityNmsTensors& io) {
  const int size = require_scored_boxes("quads", io.quads, 8, io.scores);
  const auto capacity = static_cast<int>(io.kept_scores.shape.back());
  require_tensor("kept_scores", io.kept_scores, DType::f32, {capacity});
  require_tensor("kept_quads", io.kept_quads, DType::f32, {capacity, 8});
  require_tensor("count", io.count, DType::i64, {1});
  require_threshold("iou_threshold", params.iou_threshold);
  require_threshold("score_threshold", params.score_threshold);
  require_scratch(queue, locality_nms_scratch_bytes(queue.device, size));

  Carver carver(queue.scratch);
  const MergeScratch merged = lay_out_merge(carver, queue.device, size);
  const MergeProblem problem{params,
                             {io.quads.data, io.quads.dtype},
                             {io.scores.data, io.scores.dtype},
                             size,
                             capacity,
                             merged.quads,
                             merged.scores,
                             merged.runs,
                             merged.kept,
                             io.count.as<int64_t>(),
                             io.kept_quads.as<float>(),
                             io.kept_scores.as<float>()};
  zero(queue, merged.scores, sizeof(float) * size);
  if (size > 0) (queue.is_cuda() ? cuda::merge_runs : cpu::merge_runs)(queue, problem);
  Queue rest = queue;
  rest.scratch = queue.scratch.subspan(carver.used_bytes());
  nms(rest, {BoxForm::quadrilateral, params.iou_threshold, 0.0f},
      {.boxes = {merged.quads, DType::f32, {size, 8}},
       .scores = {merged.scores, DType::f32, {size}},
       .kept = {merged.kept, DType::i64, {std::min(size, capacity)}},
       .count = io.count});
  if (capacity > 0) (queue.is_cuda() ? cuda::gather_runs : cpu::gather_runs)(queue, problem);
}

}  // namespace ws
