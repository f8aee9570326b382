// The gradients of sum(output * output_gradient) for a deformable convolution without an activation.
#pragma once

#include "tests/reference/conv.h"

namespace ws::reference {

struct DeformGradients {
  Tensor input, offsets, mask, weight, bias;
};

inline double tent(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

// To the right, at the three kinks too.
inline double tent_slope(double distance) { return distance < -1 || distance >= 1 ? 0 : distance < 0 ? 1 : -1; }

// Adds what one tap of one channel gives at one output pixel.
inline void add_sample_gradients(const Conv& conv, const Tensor& output_gradient, int64_t n, int64_t i, int64_t j,
                                 int64_t c, int a, int e, DeformGradients& gradients) {
  const int64_t taps = int64_t{conv.y.size} * conv.x.size, offset_groups = conv.offsets.shape[3] / (2 * taps);
  const int64_t t = c / (conv.input.shape[3] / offset_groups) * taps + int64_t{a} * conv.x.size + e;
  const double row = static_cast<double>(conv.y.position(i, a)) + conv.offsets.at(n, i, j, 2 * t);
  const double column = static_cast<double>(conv.x.position(j, e)) + conv.offsets.at(n, i, j, 2 * t + 1);
  if (!(std::abs(row) < 1e9 && std::abs(column) < 1e9)) return;
  const double mask = conv.mask.empty() ? 1 : conv.mask.at(n, i, j, t), sample = conv.sample(n, row, column, c);

  const int64_t per_group = conv.weight.shape[1], outputs = conv.weight.shape[0] / conv.groups;
  double pull = 0;
  for (int64_t o = c / per_group * outputs; o < (c / per_group + 1) * outputs; ++o) {
    pull += output_gradient.at(n, i, j, o) * conv.weight.at(o, c % per_group, a, e);
    gradients.weight.at(o, c % per_group, a, e) += output_gradient.at(n, i, j, o) * mask * sample;
  }
  if (!conv.mask.empty()) gradients.mask.at(n, i, j, t) += pull * sample;
  for (auto p = std::max<int64_t>(std::llround(row) - 1, 0); p <= std::llround(row) + 1 && p < conv.input.shape[1];
       ++p) {
    for (auto q = std::max<int64_t>(std::llround(column) - 1, 0);
         q <= std::llround(column) + 1 && q < conv.input.shape[2]; ++q) {
      const double down = row - static_cast<double>(p), across = column - static_cast<double>(q);
      const double pixel = conv.input.at(n, p, q, c);
      gradients.input.at(n, p, q, c) += pull * mask * tent(down) * tent(across);
      gradients.offsets.at(n, i, j, 2 * t) += pull * mask * pixel * tent_slope(down) * tent(across);
      gradients.offsets.at(n, i, j, 2 * t + 1) += pull * mask * pixel * tent(down) * tent_slope(across);
    }
  }
}

inline DeformGradients deform_gradients(const Conv& conv, const Tensor& output_gradient) {
  const Shape& out = output_gradient.shape;
  DeformGradients gradients{Tensor(conv.input.shape), Tensor(conv.offsets.shape),
                            conv.mask.empty() ? conv.mask : Tensor(conv.mask.shape), Tensor(conv.weight.shape),
                            Tensor({out[3]})};
  for (int64_t index = 0; index < out.count(); ++index) gradients.bias[index % out[3]] += output_gradient[index];
  for (int64_t pixel = 0; pixel < out[0] * out[1] * out[2]; ++pixel) {
    for (int64_t c = 0; c < conv.input.shape[3]; ++c) {
      for (int tap = 0; tap < conv.y.size * conv.x.size; ++tap) {
        add_sample_gradients(conv, output_gradient, pixel / out[2] / out[1], pixel / out[2] % out[1], pixel % out[2], c,
                             tap / conv.x.size, tap % conv.x.size, gradients);
      }
    }
  }
  return gradients;
}

}  // namespace ws::reference
