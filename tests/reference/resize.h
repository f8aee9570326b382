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
  std::vector<std::vector<double>> down(height), across(width);
  for (int64_t i = 0; i < height; ++i) down[i] = resize_weights(mode, i, input.shape[1], height);
  for (int64_t j = 0; j < width; ++j) across[j] = resize_weights(mode, j, input.shape[2], width);
  return tabulate({input.shape[0], height, width, input.shape[3]}, [&](int64_t n, int64_t i, int64_t j, int64_t c) {
    double sum = 0;
    for (int64_t p = 0; p < input.shape[1]; ++p) {
      for (int64_t q = 0; q < input.shape[2] && down[i][p] != 0; ++q)
        sum += down[i][p] * across[j][q] * input.at(n, p, q, c);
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
