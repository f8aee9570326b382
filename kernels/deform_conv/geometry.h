// Where deformable convolution samples. Shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "kernels/deform_conv/deform_conv.h"

namespace ws {

// The four pixels around a position. Those outside the image must not be read; they count as zero.
struct BilinearSample {
  int top, left;
  float weight[4];  // Top left, top right, bottom left, bottom right.

  WS_HOST_DEVICE bool has(int corner, const MapSize& map) const {
    return inside(top + corner / 2, map.height) && inside(left + corner % 2, map.width);
  }
};

WS_HOST_DEVICE BilinearSample bilinear_sample(float y, float x, float scale, const MapSize& map) {
  // Negated so that NaN is rejected too, before the conversion to int.
  if (!(y > -1.0f && y < static_cast<float>(map.height) && x > -1.0f && x < static_cast<float>(map.width))) {
    return {-2, -2, {}};
  }
  const float top = floorf(y), left = floorf(x), down = y - top, right = x - left;
  const float upper = (1.0f - down) * scale, lower = down * scale;
  return {static_cast<int>(top),
          static_cast<int>(left),
          {upper * (1.0f - right), upper * right, lower * (1.0f - right), lower * right}};
}

// One tap of one offset group.
struct DeformTap {
  int y, x;   // Undeformed position within the window.
  int index;  // Among an output pixel's mask values; its offsets are at twice that.
};

WS_HOST_DEVICE DeformTap deform_tap(const Window& window, int tap, int offset_group) {
  return {tap / window.x.size * window.y.dilation, tap % window.x.size * window.x.dilation,
          offset_group * window.taps() + tap};
}

// `read(pointer, index)` gives a value of the offsets or the mask as a float.
template <class Read>
WS_HOST_DEVICE BilinearSample deformed_sample(const DeformProblem& problem, int row, const Pixel& pixel,
                                              const DeformTap& tap, const Read& read) {
  const Window& window = problem.conv.window;
  const int64_t index = int64_t{row} * (problem.offset_groups * window.taps()) + tap.index;
  return bilinear_sample(static_cast<float>(window.y.origin(pixel.y) + tap.y) + read(problem.offsets, 2 * index),
                         static_cast<float>(window.x.origin(pixel.x) + tap.x) + read(problem.offsets, 2 * index + 1),
                         problem.mask ? read(problem.mask, index) : 1.0f, problem.conv.in);
}

}  // namespace ws
