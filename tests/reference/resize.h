#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/reference/tensor.h"

namespace ws::reference {

// The weights of every input for one output. `mode` is nearest, bilinear, align_corners or antialias.
inline std::vector<double> resize_weights(const std::string& mode, int64_t output, int64_t inputs, int64_t outputs) {
  const auto n = static_cast<double>(inputs), m = static_cast<double>(outputs), i = static_cast<double>(output);
  double position = (i + 0.5) * n / m - 0.5;
  if (mode == "nearest") position = std::floor(i * n / m);
  if (mode == "align_corners") position = outputs == 1 ? 0 : i * (n - 1) / (m - 1);
  const double radius = mode == "antialias" ? std::max(n / m, 1.0) : 1;
  std::vector<double> weights(inputs);
  double total = 0;
  for (int64_t p = 0; p < inputs; ++p)
    total += weights[p] = std::max(0.0, 1 - std::abs(static_cast<double>(p) - position) / radius);
  for (double& weight : weights) weight /= total;
  return weights;
}

inline Tensor resize(const Tensor& input, const std::string& mode, int64_t height, int64_t width) {
  using Taps = std::vector<std::pair<int64_t, double>>;
  const auto nonzero_weights = [&](int64_t inputs, int64_t outputs) {
    std::vector<Taps> taps(outputs);
    for (int64_t output = 0; output < outputs; ++output) {
      const std::vector<double> weights = resize_weights(mode, output, inputs, outputs);
      for (int64_t p = 0; p < inputs; ++p) {
        if (weights[p] != 0) taps[output].emplace_back(p, weights[p]);
      }
    }
    return taps;
  };
  const std::vector<Taps> down = nonzero_weights(input.shape[1], height),
                          across = nonzero_weights(input.shape[2], width);
  return tabulate({input.shape[0], height, width, input.shape[3]}, [&](int64_t n, int64_t i, int64_t j, int64_t c) {
    double sum = 0;
    for (const auto& [p, row_weight] : down[i]) {
      for (const auto& [q, column_weight] : across[j]) sum += row_weight * column_weight * input.at(n, p, q, c);
    }
    return sum;
  });
}

// ONNX's Resize along one axis, with its names for the modes.
struct OnnxResize {
  std::string mode, coordinates, rounding = "floor";
  double cubic_a = -0.75;
  bool exclude_outside = false;

  double position(double i, double n, double m, double scale) const {
    if (coordinates == "asymmetric") return i / scale;
    if (coordinates == "align_corners") return m == 1 ? 0 : i * (n - 1) / (m - 1);
    if (coordinates == "tf_half_pixel_for_nn") return (i + 0.5) / scale;
    if (coordinates == "pytorch_half_pixel" && m == 1) return 0;
    return (i + 0.5) / scale - 0.5 + (coordinates == "half_pixel_symmetric" ? n / 2 * (1 - m / (scale * n)) : 0);
  }

  double weight(double input, double at, double scale) const {
    const double d = std::abs(input - at), a = cubic_a;
    if (mode == "linear") return std::max(0.0, 1 - d);
    if (mode == "cubic")
      return d <= 1 ? (a + 2) * d * d * d - (a + 3) * d * d + 1 : d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
    if (rounding == "round_prefer_floor") return input == std::ceil(at - 0.5);
    if (rounding == "round_prefer_ceil") return input == std::floor(at + 0.5);
    return input == (rounding == "ceil" || (rounding == "simple" && scale < 1) ? std::ceil(at) : std::floor(at));
  }

  Tensor along(const Tensor& input, int axis, double scale) const {
    const int64_t n = input.shape[axis], m = static_cast<int64_t>(static_cast<double>(n) * scale);
    const Shape shape{input.shape[0], axis == 1 ? m : input.shape[1], axis == 2 ? m : input.shape[2], input.shape[3]};
    return tabulate(shape, [&](int64_t image, int64_t i, int64_t j, int64_t c) {
      const double at =
          position(static_cast<double>(axis == 1 ? i : j), static_cast<double>(n), static_cast<double>(m), scale);
      double sum = 0, total = 0;
      for (int64_t p = std::llround(at) - 2; p <= std::llround(at) + 2; ++p) {
        const int64_t q = std::clamp<int64_t>(p, 0, n - 1);
        const double share = exclude_outside && p != q ? 0 : weight(static_cast<double>(p), at, scale);
        sum += share * input.at(image, axis == 1 ? q : i, axis == 2 ? q : j, c);
        total += share;
      }
      return sum / total;
    });
  }
};

// `rgb` is [1, h, w, 3] in 0..255.
inline Tensor preprocess(const Tensor& rgb, const float (&mean)[3], const float (&deviation)[3], int64_t height,
                         int64_t width) {
  Tensor result = resize(rgb, "antialias", height, width);
  for (int64_t i = 0; i < result.shape.count(); ++i) result[i] = (result[i] / 255 - mean[i % 3]) / deviation[i % 3];
  return result;
}

}  // namespace ws::reference
