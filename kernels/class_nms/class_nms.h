// NMS for every image and every class at once, where each box has a score for each class. Each pair of an image and a
// class is a list of its own, which goes by the rules of kernels/nms/nms.h. Scratch is linear in the number of scores,
// and the number of launches does not grow with the lists.
#pragma once

#include <cmath>

#include "kernels/nms/nms.h"
#include "kernels/roi/geometry.h"

namespace ws {

struct NmsLimits {
  float most_kept = INFINITY;   // Of each list.
  float iou_threshold = 0.5f;   // One below 0 counts as 0.
  float score_threshold = NAN;  // Only scores above it take part. With NaN, all do.

  WS_HOST_DEVICE bool admits(float score) const {
    return score > score_threshold || score_threshold != score_threshold;
  }
};

struct ClassNmsParams {
  BoxForm form = BoxForm::corners;
  NmsLimits limits;
  int candidates = INT32_MAX;  // Only this many of a list's best scores take part.
};

struct ClassNmsTensors {
  ConstView boxes;   // f32 [images, classes or 1, n, coordinates_of(form)]
  ConstView scores;  // f32 [images, classes, n], with at most 2^30 in all.
  ConstView limits;  // Optional f32 [3], for limits that are made at run time: an NmsLimits to use instead.
  View kept;         // i64 [images, classes, capacity]: indices, best first, and then -1.
};

// The capacity is the most that a list can keep under `params`.
Shape class_nms_shape(const ClassNmsParams& params, const Shape& boxes, const Shape& scores);
size_t class_nms_scratch_bytes(const Device& device, const ClassNmsParams& params, const Shape& boxes,
                               const Shape& scores);
void class_nms(const Queue& queue, const ClassNmsParams& params, const ClassNmsTensors& io);

struct ClassNmsProblem {
  BoxForm form;
  NmsLimits fixed_limits;
  int lists, lists_sharing_boxes, size, candidates, capacity;
  const float *boxes, *scores, *given_limits;
  int64_t* kept;

  WS_HOST_DEVICE NmsLimits limits() const {
    const NmsLimits asked = given_limits ? NmsLimits{given_limits[0], given_limits[1], given_limits[2]} : fixed_limits;
    return {asked.most_kept, greater(0.0f, asked.iou_threshold), asked.score_threshold};
  }

  WS_HOST_DEVICE int most_kept() const { return clamped_index(limits().most_kept, capacity); }

  WS_HOST_DEVICE const float* boxes_of(int64_t list) const {
    return boxes + list / lists_sharing_boxes * size * coordinates_of(form);
  }
};

namespace cpu {
size_t class_nms_scratch_bytes(const Device& device, const ClassNmsProblem& problem);
void class_nms(const Queue& queue, const ClassNmsProblem& problem);
}  // namespace cpu

namespace cuda {
size_t class_nms_scratch_bytes(const Device& device, const ClassNmsProblem& problem);
void class_nms(const Queue& queue, const ClassNmsProblem& problem);
}  // namespace cuda

}  // namespace ws
