// Where a word's columns lie, shared by the CPU and CUDA kernels.
#pragma once

#include "kernels/nms/geometry.h"
#include "kernels/word_strip/word_strip.h"

namespace ws {

struct StripProblem {
  const WordBox* boxes;  // From the strip's first word on.
  const int64_t* count;
  int64_t first, capacity;
  int slots, columns;
  int64_t *lengths, *starts, *taken;
  float* rois;

  WS_HOST_DEVICE int waiting() const {
    return static_cast<int>(greater<int64_t>(lesser<int64_t>(lesser(*count, capacity) - first, slots), 0));
  }
};

WS_HOST_DEVICE float width_with_margins(const WordBox& box) { return box.width + 0.3f * box.height; }

// NaN gives 1.
WS_HOST_DEVICE int word_columns(const WordBox& box) {
  return static_cast<int>(fminf(fmaxf(ceilf(kWordRows * width_with_margins(box) / box.height), 1), kMaxWordColumns));
}

// The slice of the box that one column samples, or an unused RoI if the column is in no word.
WS_HOST_DEVICE void store_column_roi(const StripProblem& problem, int64_t column) {
  int slot = 0;  // The last that starts at the column or before it.
  for (int span = problem.slots; span > 1; span -= span / 2) {
    if (problem.starts[slot + span / 2] <= column) slot += span / 2;
  }
  const auto place = static_cast<float>(column - problem.starts[slot]),
             length = static_cast<float>(problem.lengths[slot]);
  const bool in_word = place < length;
  const WordBox box = in_word ? problem.boxes[slot] : WordBox{};
  const float step = width_with_margins(box) / greater(length, 1.0f), along = (place + 0.5f - length / 2) * step;
  const Direction axis = axis_at(box.angle_rad / 2);  // Half of it, because axis_at drops half turns.
  float* roi = problem.rois + column * kStripRoiFloats;
  roi[0] = in_word ? 0.0f : -1.0f;
  roi[1] = box.x + along * (1 - 2 * axis.sine * axis.sine);
  roi[2] = box.y + along * 2 * axis.sine * axis.cosine;
  roi[3] = step;
  roi[4] = box.height;
  roi[5] = box.angle_rad;
}

struct GapProblem {
  const int64_t *lengths, *starts;
  std::byte* strip;
  int64_t slots, columns, column_bytes;

  // Null if the slot has none.
  WS_HOST_DEVICE std::byte* gap(int64_t slot) const {
    const int64_t start = starts[slot], length = lengths[slot];
    return start >= 0 && length > 0 && length < columns - start ? strip + (start + length) * column_bytes : nullptr;
  }
};

namespace cpu {
void plan_word_strip(const Queue& queue, const StripProblem& problem);
void clear_word_gaps(const Queue& queue, const GapProblem& problem);
}  // namespace cpu

namespace cuda {
void plan_word_strip(const Queue& queue, const StripProblem& problem);
void clear_word_gaps(const Queue& queue, const GapProblem& problem);
}  // namespace cuda

}  // namespace ws
