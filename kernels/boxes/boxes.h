// The boxes of a detector, from anchors to final detections, with no wait for the host. A box is x1, y1, x2, y2 with
// sides of x2 - x1, unless it is a RoI: that is image, x1, y1, x2, y2 with sides of x2 + 1 - x1, as the pooling
// operators take it. A code (tx, ty, tw, th) moves a box's centre by t times its size, and multiplies the size by e^t,
// or 62.5 at most. A decoded box is cut to the image, and is finite whatever the code is.
//
// Ranking and suppression go by the rules of kernels/top_k and kernels/nms. A NaN score never takes part.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

struct ImageExtent {
  float height, width;
};

// Faster R-CNN's proposal layer: the best `candidates` anchors are decoded, and NMS keeps the best `capacity`.
struct ProposalParams {
  int stride = 16;  // The anchors of cell (y, x) are centred at (y + 1/2, x + 1/2) times this.
  int candidates = 6000, capacity = 300;
  float iou_threshold = 0.7f;
};

struct ProposalTensors {
  ConstView logits;   // [N, H, W, A]
  ConstView codes;    // [N, H, W, 4 * A]
  ConstView anchors;  // f32 [A, 2]: width and height.
  View rois;          // f32 [N * capacity, 5]: each image's best first. An unused row has the image -1.
};

size_t proposals_scratch_bytes(const Device& device, const ProposalParams& params, const Shape& logits);
void proposals(const Queue& queue, const ProposalParams& params, ImageExtent image, const ProposalTensors& io);

// What a second stage's codes are multiplied by.
struct CodeScales {
  float centre = 0.1f, size = 0.2f;
};

// With R RoIs an image and C classes.
struct RefinementTensors {
  ConstView rois;           // f32 [N * R, 5]
  ConstView probabilities;  // [N * R, 1 + C]: the background first.
  ConstView codes;          // [N * R, 4 or 4 * C]
  View boxes;               // f32 [N, 1 or C, R, 4]
  View scores;              // f32 [N, C, R]: -1 for an unused RoI.
};

void refine_rois(const Queue& queue, const CodeScales& scales, ImageExtent image, const RefinementTensors& io);

// NMS for each class, and then the best `capacity` of all classes. Equal scores go by class, and then by index.
struct DetectionParams {
  float iou_threshold = 0.3f;
  float min_score = 0.001f;  // At least 0. Only scores above it take part.
  int capacity = 300;
};

// The last four are best first, and zeros beyond an image's count.
struct DetectionTensors {
  ConstView candidates;        // f32 [N, 1 or C, n, 4]
  ConstView candidate_scores;  // f32 [N, C, n]
  ConstView framing;           // Optional f32 [N, 4]: what x and y are multiplied by, and the most that they become.
  ConstView min_score;         // Optional f32 [1], in place of the parameter.
  View boxes;                  // f32 [N, capacity, 4]
  View scores;                 // f32 [N, capacity]
  View labels;                 // i64 [N, capacity], from 0.
  View counts;                 // i64 [N]
};

size_t detections_scratch_bytes(const Device& device, const DetectionParams& params, const Shape& candidates,
                                const Shape& candidate_scores);
void select_detections(const Queue& queue, const DetectionParams& params, const DetectionTensors& io);

}  // namespace ws
