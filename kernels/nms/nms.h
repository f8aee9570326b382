// Non-maximum suppression: visit shapes by falling score, and keep each one unless its IoU with a kept shape of the
// same class is above the threshold. Equal scores go by lower index, and NaN scores come last.
//
// Coordinates and scores may each be f32, f16 or bf16; IoU is fp32. A shape overlaps nothing if it has no area, a
// coordinate that is not finite, an area beyond fp32's range, an angle beyond 2^30, or edges that cross. Either winding
// is fine, and so is a concave quadrilateral.
//
// Scratch is linear in the number of shapes, and results repeat bit for bit. The IoU of upright boxes is the same on
// every device; that of other shapes may differ in its last bits.
#pragma once

#include <optional>

#include "kernels/core/any_floats.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// The values are those of ws_box_form in the C API.
enum class BoxForm {
  corners,            // x1, y1, x2, y2. Swapped corners leave no area.
  inclusive_corners,  // The same, with sides of x2 + 1 - x1.
  unordered_corners,  // Any two opposite corners, as in ONNX.
  rotated,            // Centre x and y, width, height, and radians counter-clockwise on the screen (y points down).
  rotated_clockwise,
  quadrilateral  // x1, y1, ..., x4, y4.
};

WS_HOST_DEVICE bool is_upright(BoxForm form) { return form < BoxForm::rotated; }
WS_HOST_DEVICE int coordinates_of(BoxForm form) {
  return is_upright(form) ? 4 : form == BoxForm::quadrilateral ? 8 : 5;
}

struct NmsParams {
  BoxForm form = BoxForm::corners;
  float iou_threshold = 0.5f;            // At least 0.
  std::optional<float> score_threshold;  // Only scores above it take part.
};

struct NmsTensors {
  ConstView boxes;    // [n, coordinates_of(form)]
  ConstView scores;   // [n]
  ConstView classes;  // Optional i64 [n], of any values.
  View kept;          // i64 [capacity]: indices, best first, and then -1. The work stops when it is full.
  View count;         // i64 [1]
};

size_t nms_scratch_bytes(const Device& device, BoxForm form, int64_t boxes);
void nms(const Queue& queue, const NmsParams& params, const NmsTensors& io);

// Locality-aware NMS (EAST: Zhou and others, 2017). Rows are taken in order. While the IoU of a row with the running
// quadrilateral is above the threshold, that becomes their mean, weighted by score, and their scores add up. Vertices
// are paired by the nearest of the 8 orders; the given order wins ties. The merged shapes then go through nms.
struct LocalityNmsParams {
  float iou_threshold = 0.3f;
  float score_threshold = 0;  // At least 0. Rows whose score is not above it, or not finite, are passed over.
};

struct LocalityNmsTensors {
  ConstView quads;   // [n, 8]
  ConstView scores;  // [n]
  View kept_quads;   // f32 [capacity, 8]: best first, and then zeros.
  View kept_scores;  // f32 [capacity]
  View count;        // i64 [1]
};

size_t locality_nms_scratch_bytes(const Device& device, int64_t quads);
void locality_nms(const Queue& queue, const LocalityNmsParams& params, const LocalityNmsTensors& io);

struct NmsProblem {
  BoxForm form;
  float iou_threshold, score_threshold;
  bool filters_scores;
  AnyFloats boxes, scores;
  const int64_t* classes;
  int64_t *kept, *count;
  int size, capacity;

  WS_HOST_DEVICE bool admits(float score) const { return !filters_scores || score > score_threshold; }
};

struct Run;

struct MergeProblem {
  LocalityNmsParams params;
  AnyFloats quads, scores;
  int size, capacity;
  // A merged shape lies at the row where its run starts. The other rows have a score of 0.
  float *merged_quads, *merged_scores;
  Run* runs;  // GPU only: one for each row.
  const int64_t *kept, *count;
  float *kept_quads, *kept_scores;
};

namespace cpu {
size_t nms_scratch_bytes(BoxForm form, int64_t boxes);
void nms(const Queue& queue, const NmsProblem& problem);
void merge_runs(const Queue& queue, const MergeProblem& problem);
void gather_runs(const Queue& queue, const MergeProblem& problem);
}  // namespace cpu

namespace cuda {
size_t nms_scratch_bytes(BoxForm form, int64_t boxes);
void nms(const Queue& queue, const NmsProblem& problem);
void merge_runs(const Queue& queue, const MergeProblem& problem);
void gather_runs(const Queue& queue, const MergeProblem& problem);
}  // namespace cuda

}  // namespace ws
