// Where deformable convolution samples. Shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "kernels/deform_conv/deform_conv.h"

namespace ws {

// The four pixels around a position. Those outside the image must not be read; they count as zero.
struct BilinearSample {
  int top, left;
  float weight[4];  // Top left, top right, bottom left, bottom right.

  WS_HOST_DEVICE bool misses() const { return top < -1; }
  WS_HOST_DEVICE bool has(int corner, const MapSize& map) const {
    return inside(top + corner / 2, map.height) && inside(left + corner % 2, map.width);
  }
};

// At exactly -1 a sample is zero, but its slope to the right is not.
enum class SampleUse { value, slope };

template <SampleUse kUse = SampleUse::value>
WS_HOST_DEVICE BilinearSample bilinear_sample(float y, float x, float scale, const MapSize& map) {
  const bool reaches = kUse == SampleUse::value ? y > -1.0f && x > -1.0f : y >= -1.0f && x >= -1.0f;
  // Negated so that NaN is rejected too, before the conversion to int.
  if (!(reaches && y < static_cast<float>(map.height) && x < static_cast<float>(map.width))) return {-2, -2, {}};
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

struct DeformedPosition {
  float y, x, mask;
};

// `read(pointer, index)` gives a value of the offsets or the mask as a float.
template <class Read>
WS_HOST_DEVICE DeformedPosition deformed_position(const DeformProblem& problem, int row, const Pixel& pixel,
                                                  const DeformTap& tap, const Read& read) {
  const Window& window = problem.conv.window;
  const int64_t index = int64_t{row} * (problem.offset_groups * window.taps()) + tap.index;
  return {static_cast<float>(window.y.origin(pixel.y) + tap.y) + read(problem.offsets, 2 * index),
          static_cast<float>(window.x.origin(pixel.x) + tap.x) + read(problem.offsets, 2 * index + 1),
          problem.mask ? read(problem.mask, index) : 1.0f};
}

template <class Read>
WS_HOST_DEVICE BilinearSample deformed_sample(const DeformProblem& problem, int row, const Pixel& pixel,
                                              const DeformTap& tap, const Read& read) {
  const DeformedPosition position = deformed_position(problem, row, pixel, tap, read);
  return bilinear_sample(position.y, position.x, position.mask, problem.conv.in);
}

// A sample as the gradients of its offsets and mask need it.
struct SlopedSample {
  BilinearSample unmasked;
  float mask;  // Zero where the sample misses the image.

  WS_HOST_DEVICE SlopedSample(const DeformedPosition& position, const MapSize& map)
      : unmasked(bilinear_sample<SampleUse::slope>(position.y, position.x, 1.0f, map)),
        mask(unmasked.misses() ? 0.0f : position.mask) {}

  // `dots` has, for each corner, the sum over channels of its pixel times the gradient of the masked sample.
  WS_HOST_DEVICE DeformedPosition gradient(const float (&dots)[4]) const {
    if (unmasked.misses()) return {};
    const float* w = unmasked.weight;
    return {mask * ((w[0] + w[2]) * (dots[2] - dots[0]) + (w[1] + w[3]) * (dots[3] - dots[1])),
            mask * ((w[0] + w[1]) * (dots[1] - dots[0]) + (w[2] + w[3]) * (dots[3] - dots[2])),
            w[0] * dots[0] + w[1] * dots[1] + w[2] * dots[2] + w[3] * dots[3]};
  }
};

}  // namespace ws
