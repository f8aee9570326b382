// Coarse class scores to a label for each pixel, without ever storing the enlarged scores. Pixel i of an axis takes
// the bilinear scores at position (i + 1/2) * cells_per_pixel - 1/2, clamped to the map, and the class of the highest.
// Ties go to the lower class, and NaN never wins. The scores are blended in fp32, so devices differ only in near ties.
#pragma once

#include "kernels/core/any_floats.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/roi/geometry.h"

namespace ws {

inline constexpr int kMaxLabels = 256;

// `scores` is [N, h, w, at most kMaxLabels], and `labels` u8 [N, height, width].
void label_map(const Queue& queue, Point cells_per_pixel, const ConstView& scores, const View& labels);

// The pixels between the same two columns of cells share a line of scores for each class.
struct ScoreLine {
  float start, rise;
};

struct LabelProblem {
  AnyFloats scores;
  uint8_t* labels;
  MapSize in;
  int height, width;
  Point cells_per_pixel;

  WS_HOST_DEVICE static float position(int pixel, float step, int cells) {
    return lesser(greater(rounded_product(static_cast<float>(pixel) + 0.5f, step) - 0.5f, 0.0f),
                  static_cast<float>(cells - 1));
  }

  WS_HOST_DEVICE float position_x(int x) const { return position(x, cells_per_pixel.x, in.width); }

  // Of a row of the whole batch's labels.
  WS_HOST_DEVICE AxisTaps rows_of(int64_t row) const {
    AxisTaps taps = clamped_taps(position(static_cast<int>(row % height), cells_per_pixel.y, in.height), in.height);
    taps.index[0] += static_cast<int>(row / height) * in.height;
    taps.index[1] += static_cast<int>(row / height) * in.height;
    return taps;
  }

  WS_HOST_DEVICE float blend(const AxisTaps& rows, int column, int label) const {
    return rows.weight[0] * scores[pixel_start(in, rows.index[0], column) + label] +
           rows.weight[1] * scores[pixel_start(in, rows.index[1], column) + label];
  }

  WS_HOST_DEVICE ScoreLine line(const AxisTaps& rows, int column, int label) const {
    const float start = blend(rows, column, label);
    return {start, blend(rows, lesser(column + 1, in.width - 1), label) - start};
  }
};

namespace cpu {
void label_map(const Queue& queue, const LabelProblem& problem);
}

namespace cuda {
void label_map(const Queue& queue, const LabelProblem& problem);
}

}  // namespace ws
