#ifndef WARPSIGHT_PENDING_NMS_H
#define WARPSIGHT_PENDING_NMS_H

#include "warpsight.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Non-maximum suppression. Coordinates and scores are of any float type ---- */

typedef enum ws_box_form {
  WS_BOX_CORNERS = 0,           /* x1, y1, x2, y2. Swapped corners leave no area. */
  WS_BOX_INCLUSIVE_CORNERS = 1, /* The same, with sides of x2 + 1 - x1. */
  WS_BOX_UNORDERED_CORNERS = 2, /* Any two opposite corners, as in ONNX. */
  WS_BOX_ROTATED = 3,           /* Centre x and y, width, height, and radians counter-clockwise on the screen. */
  WS_BOX_ROTATED_CLOCKWISE = 4,
  WS_BOX_QUADRILATERAL = 5 /* x1, y1, ..., x4, y4, in either winding. */
} ws_box_form;

typedef struct ws_nms_options {
  size_t struct_size;
  ws_box_form form;
  int32_t filter_scores; /* Only scores above score_threshold take part. */
  float score_threshold;
} ws_nms_options;

WS_API ws_status ws_nms_scratch_bytes(const ws_device* device, int64_t boxes, const ws_nms_options* options,
                                      size_t* bytes);
/* Visits boxes [n, 4, 5 or 8] by falling score (lower index first, NaN last), and keeps each unless its IoU with a kept
 * box of its class is above the threshold. `classes` is i64 [n] or null. `kept`, i64 [capacity], gets the best indices
 * and then -1; `count`, i64 [1], gets their number. A box without a finite area, or whose edges cross, overlaps
 * nothing. */
WS_API ws_status ws_nms_enqueue(const ws_tensor* boxes, const ws_tensor* scores, const ws_tensor* classes,
                                float iou_threshold, const ws_nms_options* options, const ws_tensor* kept,
                                const ws_tensor* count, const ws_queue* queue);

typedef struct ws_locality_nms_options {
  size_t struct_size;
  float score_threshold; /* At least 0. Rows whose score is not above it, or not finite, are passed over. */
} ws_locality_nms_options;

WS_API ws_status ws_locality_nms_scratch_bytes(const ws_device* device, int64_t quads, size_t* bytes);
/* EAST's locality-aware NMS. Consecutive rows of quads [n, 8] that overlap are merged into their mean, weighted by
 * score, with the sum of their scores; then those go through NMS. The best fill f32 `kept_quads` [capacity, 8] and
 * `kept_scores` [capacity], followed by zeros. */
WS_API ws_status ws_locality_nms_enqueue(const ws_tensor* quads, const ws_tensor* scores, float iou_threshold,
                                         const ws_locality_nms_options* options, const ws_tensor* kept_quads,
                                         const ws_tensor* kept_scores, const ws_tensor* count, const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif
