#pragma once

#include <cmath>

#include "kernels/preprocess/preprocess.h"

namespace ws {

// The inputs [first, end) that one output draws on. Weights are to be divided by their sum.
struct TriangleSpan {
  int first, end;
  float peak, slope;  // The peak is relative to `first`, which keeps its fraction exact in large images.

  WS_HOST_DEVICE float weight(int input) const {
    return greater(1.0f - fabsf(static_cast<float>(input - first) - peak) * slope, 0.0f);
  }
};

WS_HOST_DEVICE TriangleSpan triangle_span(int64_t index, int64_t inputs, int64_t outputs) {
  // In units of 1 / (2 * outputs) of an input pixel.
  const int64_t unit = 2 * outputs, peak = (2 * index + 1) * inputs - outputs, radius = 2 * greater(inputs, outputs);
  const int64_t first = peak < radius ? 0 : (peak - radius) / unit + 1;
  return {static_cast<int>(first), static_cast<int>(lesser(ceil_div(peak + radius, unit), inputs)),
          static_cast<float>(peak - first * unit) / static_cast<float>(unit),
          static_cast<float>(unit) / static_cast<float>(radius)};
}

}  // namespace ws
