#include "kernels/core/carver.h"
#include "kernels/word_boxes/geometry.h"

namespace ws {
namespace {

WordBoxProblem lay_out(Carver& carver, const MapSize& map, int64_t capacity) {
  return {.height = map.height,
          .width = map.width,
          .capacity = static_cast<int>(capacity),
          .row_counts = carver.take<int>(map.height),
          .row_starts = carver.take<int>(map.height + 1),
          .quads = carver.take<float>(capacity * 8),
          .scores = carver.take<float>(capacity),
          .voters = carver.take<Voter>(capacity),
          .kept_quads = carver.take<float>(capacity * 8),
          .kept_scores = carver.take<float>(capacity)};
}

}  // namespace

size_t word_boxes_scratch_bytes(const Device& device, const Shape& geometry, int64_t capacity) {
  const size_t for_nms = locality_nms_scratch_bytes(device, capacity);
  return for_nms + carved_bytes([&](Carver& carver) { lay_out(carver, map_size("geometry", geometry), capacity); });
}

void word_boxes(const Queue& queue, const WordBoxParams& params, const WordBoxTensors& io) {
  require_floats("geometry", io.geometry);
  const MapSize map = map_size("geometry", io.geometry.shape);
  require_tensor("geometry", io.geometry, io.geometry.dtype, {1, map.height, map.width, kCellChannels});
  const int64_t capacity = io.boxes.shape[0];
  require(capacity > 0, "boxes is {}, expected room for at least one", io.boxes.shape);
  require_tensor("boxes", io.boxes, DType::f32, {capacity, kWordBoxFloats});
  require_tensor("counts", io.counts, DType::i64, {2});
  const float threshold = params.score_threshold;
  require(threshold > 0 && threshold < 1, "the text threshold is {}, expected a number between 0 and 1", threshold);
  if (pixel_count(map) == 0) return zero(queue, io.counts.data, io.counts.bytes());
  require_scratch(queue, word_boxes_scratch_bytes(queue.device, io.geometry.shape, capacity));

  Carver carver(queue.scratch);
  WordBoxProblem problem = lay_out(carver, map, capacity);
  problem.geometry = {io.geometry.data, io.geometry.dtype};
  problem.least_logit = std::log(threshold / (1 - threshold));
  problem.iou_threshold = params.iou_threshold;
  problem.boxes = io.boxes.as<WordBox>();
  problem.counts = io.counts.as<int64_t>();
  (queue.is_cuda() ? cuda::collect_text_cells : cpu::collect_text_cells)(queue, problem);

  // A GPU's count of cells stays there, and the rows after them have a score of 0.
  const int64_t rows = queue.is_cuda() ? capacity : problem.row_starts[map.height];
  Queue rest = queue;
  rest.scratch = queue.scratch.subspan(carver.used_bytes());
  locality_nms(rest, {params.iou_threshold},
               {{problem.quads, DType::f32, {rows, 8}},
                {problem.scores, DType::f32, {rows}},
                {problem.kept_quads, DType::f32, {rows, 8}},
                {problem.kept_scores, DType::f32, {rows}},
                {problem.counts, DType::i64, {1}}});
  (queue.is_cuda() ? cuda::elect_word_boxes : cpu::elect_word_boxes)(queue, problem);
}

}  // namespace ws
