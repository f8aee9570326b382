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

// `rgb` is [1, h, w, 3] in 0..255.
inline Tensor preprocess(const Tensor& rgb, const float (&mean)[3], const float (&deviation)[3], int64_t height,
                         int64_t width) {
  Tensor result = resize(rgb, "antialias", height, width);
  for (int64_t i = 0; i < result.shape.count(); ++i) result[i] = (result[i] / 255 - mean[i % 3]) / deviation[i % 3];
  return result;
}

}  // namespace ws::reference
