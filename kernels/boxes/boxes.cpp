#include "kernels/boxes/boxes.h"

#include <algorithm>

#include "kernels/boxes/steps.h"
#include "kernels/core/carver.h"
#include "kernels/layout/layout.h"
#include "kernels/top_k/top_k.h"

namespace ws {
namespace {

View take(Carver& carver, DType dtype, const Shape& shape) {
  return {carver.take<std::byte>(shape.count() * static_cast<int64_t>(size_of(dtype))), dtype, shape};
}

Queue with_rest_of_scratch(Queue queue, const Carver& carver) {
  queue.scratch = queue.scratch.subspan(carver.used_bytes());
  return queue;
}

void require_valid(ImageExtent image) {
  require(image.height >= 1 && image.width >= 1, "the image is {}x{}, expected at least a pixel", image.width,
          image.height);
}

struct ProposalWork {
  ProposalWork(Carver& carver, const ProposalParams& params, const Shape& logits) : map(map_size("logits", logits)) {
    require(params.stride >= 1 && params.candidates >= 1 && params.capacity >= 1,
            "stride, candidates and capacity are {}, {} and {}, expected at least 1", params.stride, params.candidates,
            params.capacity);
    suppression.limits = {static_cast<float>(params.capacity), params.iou_threshold, -INFINITY};
    const int64_t anchors = int64_t{map.height} * map.width * map.channels;
    const int64_t candidates = std::min<int64_t>(anchors, params.candidates);
    all_scores = take(carver, DType::f32, {map.batch, anchors});
    scores = take(carver, DType::f32, {map.batch, candidates});
    ranked = take(carver, DType::i64, scores.shape);
    boxes = take(carver, DType::f32, {map.batch, 1, candidates, 4});
    lists = {scores.data, DType::f32, {map.batch, 1, candidates}};
    kept = take(carver, DType::i64, class_nms_shape(suppression, boxes.shape, lists.shape));
  }

  MapSize map;
  ClassNmsParams suppression;
  View all_scores, scores, ranked, boxes, lists, kept;
};

struct DetectionWork {
  DetectionWork(Carver& carver, const DetectionParams& params, const Shape& candidates, const Shape& scores) {
    require(params.capacity >= 1, "capacity is {}, expected at least 1", params.capacity);
    require(params.min_score >= 0, "min_score is {}, expected at least 0", params.min_score);
    suppression.limits = {static_cast<float>(params.capacity), params.iou_threshold, params.min_score};
    limits = take(carver, DType::f32, {3});
    kept = take(carver, DType::i64, class_nms_shape(suppression, candidates, scores));
    kept_scores = take(carver, DType::f32, {scores[0], scores[1] * kept.shape[2]});
    best_scores = take(carver, DType::f32, {scores[0], std::min<int64_t>(kept_scores.shape[1], params.capacity)});
    best = take(carver, DType::i64, best_scores.shape);
  }

  ClassNmsParams suppression;
  View limits, kept, kept_scores, best_scores, best;
};

int size_along(const ConstView& view, int axis) { return static_cast<int>(view.shape[axis]); }

}  // namespace

size_t proposals_scratch_bytes(const Device& device, const ProposalParams& params, const Shape& logits) {
  Carver carver;
  const ProposalWork work(carver, params, logits);
  return carver.used_bytes() +
         std::max(top_k_scratch_bytes(device, work.all_scores.shape, work.scores.shape[1]),
                  class_nms_scratch_bytes(device, work.suppression, work.boxes.shape, work.lists.shape));
}

void proposals(const Queue& queue, const ProposalParams& params, ImageExtent image, const ProposalTensors& io) {
  require_scratch(queue, proposals_scratch_bytes(queue.device, params, io.logits.shape));
  Carver carver(queue.scratch);
  const ProposalWork work(carver, params, io.logits.shape);
  const MapSize& map = work.map;
  require_valid(image);
  require_floats("logits", io.logits);
  require_tensor("codes", io.codes, io.logits.dtype, {map.batch, map.height, map.width, int64_t{4} * map.channels});
  require_tensor("anchors", io.anchors, DType::f32, {map.channels, 2});
  require_tensor("rois", io.rois, DType::f32, {int64_t{map.batch} * params.capacity, 5});

  const Queue rest = with_rest_of_scratch(queue, carver);
  const int candidates = size_along(work.scores, 1);
  const ConstView logits{io.logits.data, io.logits.dtype, work.all_scores.shape};
  if (logits.dtype != DType::f32) convert_type(rest, logits, work.all_scores);
  top_k(rest, logits.dtype == DType::f32 ? logits : ConstView(work.all_scores), work.scores, work.ranked);
  run_box_step(rest, work.ranked.shape.count(),
               DecodeAnchors{{io.codes.data, io.codes.dtype},
                             io.anchors.as<float>(),
                             work.ranked.as<int64_t>(),
                             work.boxes.as<float>(),
                             map,
                             candidates,
                             params.stride,
                             image});
  class_nms(rest, work.suppression, {work.boxes, work.lists, {}, work.kept});
  run_box_step(rest, io.rois.shape[0],
               ListRois{work.boxes.as<float>(), work.kept.as<int64_t>(), io.rois.as<float>(), candidates,
                        size_along(work.kept, 2), params.capacity});
}

void refine_rois(const Queue& queue, const CodeScales& scales, ImageExtent image, const RefinementTensors& io) {
  const int64_t images = io.scores.shape[0], classes = io.scores.shape[1], per_image = io.scores.shape[2];
  const int64_t rois = images * per_image, box_sets = io.codes.shape.back() == 4 ? 1 : classes;
  require_valid(image);
  require_tensor("scores", io.scores, DType::f32, {images, classes, per_image});
  require_tensor("rois", io.rois, DType::f32, {rois, 5});
  require_floats("probabilities", io.probabilities);
  require_tensor("probabilities", io.probabilities, io.probabilities.dtype, {rois, 1 + classes});
  require_floats("codes", io.codes);
  require_tensor("codes", io.codes, io.codes.dtype, {rois, 4 * box_sets});
  require_tensor("boxes", io.boxes, DType::f32, {images, box_sets, per_image, 4});
  run_box_step(queue, io.scores.shape.count(),
               RefineRois{io.rois.as<float>(),
                          {io.probabilities.data, io.probabilities.dtype},
                          {io.codes.data, io.codes.dtype},
                          io.boxes.as<float>(),
                          io.scores.as<float>(),
                          size_along(io.scores, 2),
                          size_along(io.scores, 1),
                          size_along(io.boxes, 1),
                          scales,
                          image});
}

size_t detections_scratch_bytes(const Device& device, const DetectionParams& params, const Shape& candidates,
                                const Shape& candidate_scores) {
  Carver carver;
  const DetectionWork work(carver, params, candidates, candidate_scores);
  return carver.used_bytes() +
         std::max(top_k_scratch_bytes(device, work.kept_scores.shape, work.best.shape[1]),
                  class_nms_scratch_bytes(device, work.suppression, candidates, candidate_scores));
}

void select_detections(const Queue& queue, const DetectionParams& params, const DetectionTensors& io) {
  require_scratch(queue,
                  detections_scratch_bytes(queue.device, params, io.candidates.shape, io.candidate_scores.shape));
  Carver carver(queue.scratch);
  const DetectionWork work(carver, params, io.candidates.shape, io.candidate_scores.shape);
  const int64_t images = io.candidates.shape[0];
  if (io.framing.data) require_tensor("framing", io.framing, DType::f32, {images, 4});
  if (io.min_score.data) require_tensor("min_score", io.min_score, DType::f32, {1});
  require_tensor("boxes", io.boxes, DType::f32, {images, params.capacity, 4});
  require_tensor("scores", io.scores, DType::f32, {images, params.capacity});
  require_tensor("labels", io.labels, DType::i64, {images, params.capacity});
  require_tensor("counts", io.counts, DType::i64, {images});

  const Queue rest = with_rest_of_scratch(queue, carver);
  const int size = size_along(io.candidates, 2), most_kept = size_along(work.kept, 2);
  if (io.min_score.data) {
    run_box_step(rest, 1, SetLimits{work.suppression.limits, io.min_score.as<float>(), work.limits.as<NmsLimits>()});
  }
  class_nms(rest, work.suppression,
            {io.candidates, io.candidate_scores, io.min_score.data ? work.limits : View{}, work.kept});
  run_box_step(rest, work.kept.shape.count(),
               ListKeptScores{io.candidate_scores.as<float>(), work.kept.as<int64_t>(), work.kept_scores.as<float>(),
                              size, most_kept});
  top_k(rest, work.kept_scores, work.best_scores, work.best);
  run_box_step(
      rest, io.scores.shape.count(),
      ListDetections{io.candidates.as<float>(), io.framing.as<float>(), work.best_scores.as<float>(),
                     work.kept.as<int64_t>(), work.best.as<int64_t>(), io.boxes.as<float>(), io.scores.as<float>(),
                     io.labels.as<int64_t>(), io.counts.as<int64_t>(), size_along(work.kept, 1),
                     size_along(io.candidates, 1), size, most_kept, size_along(work.best, 1), params.capacity});
}

}  // namespace ws
