// Dense and deformable convolution: the dense one is the deformable one without offsets.
#pragma once

#include <cmath>

#include "tests/reference/elementwise.h"

namespace ws::reference {

struct Conv {
  Axis y, x;
  int groups = 1;
  std::string activation = "identity";
  Tensor input, weight;                  // [n, h, w, c] and [out, c / groups, kh, kw]
  Tensor bias, residual, offsets, mask;  // Each may be empty.

  Shape output_shape() const {
    return {input.shape[0], y.outputs(input.shape[1]), x.outputs(input.shape[2]), weight.shape[0]};
  }

  // The sum over real pixels of tent(row - p) * tent(column - q) * input[p, q].
  double sample(int64_t n, double row, double column, int64_t c) const {
    if (!(std::abs(row) < 1e9 && std::abs(column) < 1e9)) return 0;
    double sum = 0;
    for (auto p = static_cast<int64_t>(std::floor(row)); p <= static_cast<int64_t>(std::ceil(row)); ++p) {
      for (auto q = static_cast<int64_t>(std::floor(column)); q <= static_cast<int64_t>(std::ceil(column)); ++q) {
        if (p < 0 || p >= input.shape[1] || q < 0 || q >= input.shape[2]) continue;
        sum += (1 - std::abs(row - static_cast<double>(p))) * (1 - std::abs(column - static_cast<double>(q))) *
               input.at(n, p, q, c);
      }
    }
    return sum;
  }

  double at(int64_t n, int64_t i, int64_t j, int64_t o) const {
    const int64_t per_group = weight.shape[1], first_channel = o / (weight.shape[0] / groups) * per_group;
    const int64_t offset_groups = offsets.empty() ? 1 : offsets.shape[3] / (int64_t{2} * y.size * x.size);
    double sum = (bias.empty() ? 0 : bias[o]) + (residual.empty() ? 0 : residual.at(n, i, j, o));
    for (int64_t c = 0; c < per_group; ++c) {
      const int64_t offset_group = (first_channel + c) / (input.shape[3] / offset_groups);
      for (int a = 0; a < y.size; ++a) {
        for (int e = 0; e < x.size; ++e) {
          const int64_t t = (offset_group * y.size + a) * x.size + e;
          const double row = static_cast<double>(y.position(i, a)) + (offsets.empty() ? 0 : offsets.at(n, i, j, 2 * t));
          const double column =
              static_cast<double>(x.position(j, e)) + (offsets.empty() ? 0 : offsets.at(n, i, j, 2 * t + 1));
          sum += weight.at(o, c, a, e) * (mask.empty() ? 1 : mask.at(n, i, j, t)) *
                 sample(n, row, column, first_channel + c);
        }
      }
    }
    return activate(sum, activation);
  }

  Tensor output() const {
    return tabulate(output_shape(), [&](int64_t n, int64_t i, int64_t j, int64_t o) { return at(n, i, j, o); });
  }
};

}  // namespace ws::reference
