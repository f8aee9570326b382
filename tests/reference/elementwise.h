#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/reference/tensor.h"

namespace ws::reference {

inline double activate(double value, const std::string& name) {
  if (name == "sigmoid") return 1 / (1 + std::exp(-value));
  if (name == "hard_swish") return value * std::clamp(value / 6 + 0.5, 0.0, 1.0);
  if (name == "silu") return value / (1 + std::exp(-value));
  if (name == "gelu") return value * (1 + std::erf(value / std::sqrt(2.0))) / 2;
  if (name != "identity" && value < 0) return 0;
  return name == "relu6" && value > 6 ? 6 : value;
}

// `scale`, `shift` and `other` may be empty; `operation` is '+', '-' or '*'.
inline Tensor elementwise(Tensor input, const Tensor& scale, const Tensor& shift, char operation, const Tensor& other,
                          const std::string& activation) {
  for (int64_t i = 0; i < input.shape.count(); ++i) {
    double value = input[i];
    if (!scale.empty()) value = value * scale[i % input.shape.back()] + shift[i % input.shape.back()];
    if (!other.empty())
      value = operation == '+' ? value + other[i] : operation == '-' ? value - other[i] : value * other[i];
    input[i] = activate(value, activation);
  }
  return input;
}

inline Tensor channels_last(const Tensor& input) {
  const Shape& shape = input.shape;
  return tabulate({shape[0], shape[2], shape[3], shape[1]},
                  [&](int64_t n, int64_t y, int64_t x, int64_t c) { return input.at(n, c, y, x); });
}

inline Tensor channels_first(const Tensor& input) {
  const Shape& shape = input.shape;
  return tabulate({shape[0], shape[3], shape[1], shape[2]},
                  [&](int64_t n, int64_t c, int64_t y, int64_t x) { return input.at(n, y, x, c); });
}

}  // namespace ws::reference
