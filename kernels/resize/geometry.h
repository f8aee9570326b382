#pragma once

#include "kernels/resize/resize.h"

namespace ws {

struct ResizeAxis {
  int before, after;
  float fraction;
};

WS_HOST_DEVICE ResizeAxis resize_axis(ResizeMode mode, int64_t index, int64_t inputs, int64_t outputs) {
  int64_t numerator = index * inputs, denominator = outputs;
  if (mode == ResizeMode::bilinear) {
    numerator = greater<int64_t>((2 * index + 1) * inputs - outputs, 0);
    denominator = 2 * outputs;
  } else if (mode == ResizeMode::bilinear_align_corners) {
    numerator = index * (inputs - 1);
    denominator = greater<int64_t>(outputs - 1, 1);
  }
  const int64_t before = numerator / denominator;
  return {static_cast<int>(before), static_cast<int>(lesser(before + 1, inputs - 1)),
          static_cast<float>(numerator - before * denominator) / static_cast<float>(denominator)};
}

// Nearest uses the first corner alone.
struct ResizeCorners {
  int64_t offset[4];
  float weight[4];
};

WS_HOST_DEVICE ResizeCorners resize_corners(const ResizeProblem& problem, const Pixel& pixel) {
  const MapSize& in = problem.in;
  const ResizeAxis y = resize_axis(problem.mode, pixel.y, in.height, problem.out.height);
  const ResizeAxis x = resize_axis(problem.mode, pixel.x, in.width, problem.out.width);
  return {{element_offset(in, pixel.image, y.before, x.before), element_offset(in, pixel.image, y.before, x.after),
           element_offset(in, pixel.image, y.after, x.before), element_offset(in, pixel.image, y.after, x.after)},
          {(1 - y.fraction) * (1 - x.fraction), (1 - y.fraction) * x.fraction, y.fraction * (1 - x.fraction),
           y.fraction * x.fraction}};
}

}  // namespace ws
