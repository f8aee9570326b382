// FOTS's detection map to word boxes. Cell (x, y) lies at pixel (4x, 4y), and holds six logits: text; the distances to
// a box's top, bottom, left and right, as 640 * sigmoid; and its clockwise angle, as (sigmoid - 1/2) * pi/2.
//
// The boxes of the cells whose sigmoid is above the threshold go through locality-aware NMS. Each box that is kept is
// then replaced by a vote of all the cells near it whose boxes overlap it by more than the IoU threshold. A cell sees
// the near end of a long word best, so with t = left / (left + right) its vote counts score * (1 - t)^2 for the left
// corners and score * t^2 for the right ones. Arithmetic is fp32, and results repeat bit for bit on one device.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

inline constexpr int kCellPixels = 4, kCellChannels = 6;

// A row of the boxes, in pixels.
struct WordBox {
  float x, y, width, height;  // Of the centre; along the text and across it.
  float angle_rad;            // Clockwise on the screen.
  float score;                // The mean of the cells that voted.
};

inline constexpr int kWordBoxFloats = sizeof(WordBox) / sizeof(float);

struct WordBoxParams {
  float score_threshold = 0.9f;  // Between 0 and 1.
  float iou_threshold = 0.2f;
};

struct WordBoxTensors {
  ConstView geometry;  // [1, height, width, 6]
  // f32 [capacity, 6], by falling sum of scores. Only the first `capacity` cells of text take part, so every box fits.
  // The rows after the last are left as they were.
  View boxes;
  View counts;  // i64 [2]: the boxes, and the cells of text that did not take part.
};

size_t word_boxes_scratch_bytes(const Device& device, const Shape& geometry, int64_t capacity);
void word_boxes(const Queue& queue, const WordBoxParams& params, const WordBoxTensors& io);

}  // namespace ws
