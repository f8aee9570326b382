#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/resize/resize.h"

namespace ws {

struct ResizePosition {
  int whole;
  float fraction;  // From 0 to 1.
};

WS_HOST_DEVICE ResizePosition exact_position(ResizeCoordinates coordinates, const ResizeAxis& axis, int64_t index) {
  const int64_t n = axis.inputs, m = axis.outputs;
  int64_t numerator = (2 * index + 1) * n - m, denominator = 2 * m;
  if (coordinates == ResizeCoordinates::asymmetric) numerator = 2 * index * n;
  if (coordinates == ResizeCoordinates::tf_half_pixel_for_nn) numerator += m;
  if (coordinates == ResizeCoordinates::pytorch_half_pixel && m == 1) numerator = 0;
  if (coordinates == ResizeCoordinates::align_corners) {
    numerator = index * (n - 1);
    denominator = greater<int64_t>(m - 1, 1);
  }
  const int64_t whole = numerator < 0 ? -1 : numerator / denominator;
  return {static_cast<int>(whole),
          static_cast<float>(numerator - whole * denominator) / static_cast<float>(denominator)};
}

WS_HOST_DEVICE float rounded_position(ResizeCoordinates coordinates, const ResizeAxis& axis, float index) {
  const auto n = static_cast<float>(axis.inputs), m = static_cast<float>(axis.outputs);
  switch (coordinates) {
    case ResizeCoordinates::asymmetric: return index / axis.scale;
    case ResizeCoordinates::align_corners: return axis.outputs == 1 ? 0 : index * (n - 1) / (m - 1);
    case ResizeCoordinates::tf_half_pixel_for_nn: return (index + 0.5f) / axis.scale;
    case ResizeCoordinates::half_pixel_symmetric: {
      const float offset = n / 2 * (1 - m / (axis.scale * n));
      return static_cast<float>(offset + (index + 0.5) / axis.scale - 0.5);
    }
    default:
      if (coordinates == ResizeCoordinates::pytorch_half_pixel && axis.outputs == 1) return 0;
      return (index + 0.5f) / axis.scale - 0.5f;
  }
}

WS_HOST_DEVICE ResizePosition resize_position(const ResizeParams& params, const ResizeAxis& axis, int index) {
  if (params.exact) return exact_position(params.coordinates, axis, index);
  if (axis.scale == 1 && axis.inputs == axis.outputs) return {index, 0};
  // Bounded, because a scale that does not match the sizes can put it anywhere.
  const float position = fminf(fmaxf(rounded_position(params.coordinates, axis, static_cast<float>(index)), -1.0f),
                               static_cast<float>(axis.inputs));
  const float whole = floorf(position);
  return {static_cast<int>(whole), position - whole};
}

WS_HOST_DEVICE bool rounds_up(ResizeRounding rounding, const ResizeAxis& axis, float fraction) {
  constexpr float kTie = 1e-6f;  // ONNX Runtime 1.32 takes a position this near a half for a tie.
  if (rounding == ResizeRounding::round_prefer_floor) return fraction - 0.5f > kTie;
  if (rounding == ResizeRounding::round_prefer_ceil) return 0.5f - fraction <= kTie;
  return fraction > 0 && (rounding == ResizeRounding::ceil || (rounding == ResizeRounding::simple && axis.scale < 1));
}

// Keys's kernel, for a distance from 0 to 2.
WS_HOST_DEVICE float cubic_weight(float a, float distance) {
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

// The inputs that make one output along one axis: 1 for nearest, 2 for linear and 4 for cubic. They are neighbours, or
// repeat the edge.
template <int kTaps>
struct ResizeTaps {
  int index[kTaps];
  float weight[kTaps];
};

template <int kTaps>
WS_HOST_DEVICE ResizeTaps<kTaps> resize_taps(const ResizeParams& params, const ResizeAxis& axis, int index) {
  const ResizePosition position = resize_position(params, axis, index);
  const auto clamped = [&](int input) { return lesser(greater(input, 0), axis.inputs - 1); };
  if constexpr (kTaps == 1) {
    return {{clamped(position.whole + rounds_up(params.rounding, axis, position.fraction))}, {1}};
  } else if constexpr (kTaps == 2) {
    const int before = clamped(position.whole), after = clamped(position.whole + 1);
    const float fraction = before == after ? 0 : position.fraction;
    return {{before, after}, {1 - fraction, fraction}};
  } else {
    ResizeTaps<kTaps> taps;
    float total = 0;
    for (int tap = 0; tap < kTaps; ++tap) {
      const int input = position.whole - 1 + tap;
      const bool excluded = params.exclude_outside && !inside(input, axis.inputs);
      taps.index[tap] = clamped(input);
      taps.weight[tap] =
          excluded ? 0 : cubic_weight(params.cubic_a, fabsf(static_cast<float>(tap - 1) - position.fraction));
      total += taps.weight[tap];
    }
    for (float& weight : taps.weight) weight = params.exclude_outside && total != 0 ? weight / total : weight;
    return taps;
  }
}

// Calls `body` with the number of taps as a constant.
template <class Body>
void with_taps(Interpolation interpolation, const Body& body) {
  if (interpolation == Interpolation::nearest) return body(std::integral_constant<int, 1>{});
  if (interpolation == Interpolation::linear) return body(std::integral_constant<int, 2>{});
  body(std::integral_constant<int, 4>{});
}

}  // namespace ws
