// Words of any widths as one batch: their RoIRotate crops lie end to end in a strip, [1, columns, rows, channels], with
// one column of zeros after each. A 3x3 convolution then gives each word what it would give it alone, as long as the
// gaps are cleared again afterwards, and no work goes to padding.
#pragma once

#include "kernels/word_boxes/word_boxes.h"

namespace ws {

inline constexpr int kWordRows = 8;
inline constexpr int kMaxWordColumns = 256;  // A longer word is squeezed.
inline constexpr int kStripRoiFloats = 6;

// A word gets 0.15 of its height as a margin at each end, and then ceil(8 * width / height) columns.
struct StripPlan {
  ConstView boxes;       // f32 [capacity, 6], from word_boxes.
  ConstView count;       // i64 [1]
  int64_t first;         // The strip takes the words from this one on, until it is out of slots or columns.
  View lengths, starts;  // i64 [slots], in columns. A slot with no word has the length 0, and starts after the others.
  View rois;             // f32 [columns, 6]: a RoI for each column, with more than kMaxWordColumns columns.
  View taken;            // i64 [2]: the words, and the columns that they and their gaps fill.
};

void plan_word_strip(const Queue& queue, const StripPlan& plan);

// `strip` is [1, columns, 8, channels], for the first so many of the plan's RoIs.
size_t crop_word_strip_scratch_bytes(const Device& device, DType dtype, const Shape& features, int64_t columns);
void crop_word_strip(const Queue& queue, const ConstView& features, const ConstView& rois, const View& strip);

// Zeroes the column after each word. One that lies outside the strip is passed over.
void clear_word_gaps(const Queue& queue, const ConstView& lengths, const ConstView& starts, const View& strip);

}  // namespace ws
