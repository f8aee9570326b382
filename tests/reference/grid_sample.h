#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "tests/reference/tensor.h"

namespace ws::reference {

struct GridRule {
  std::string_view filter, border;
  bool align_corners;

  double position(double coordinate, int64_t extent) const {
    const double low = align_corners ? 0 : -0.5, high = static_cast<double>(extent - 1) - low;
    return low + (coordinate + 1) / 2 * (high - low);
  }

  double weight(double position, int64_t pixel) const {
    const double d = std::abs(position - static_cast<double>(pixel));
    if (filter == "nearest") return std::nearbyint(position) == static_cast<double>(pixel);
    if (filter == "linear") return std::max(1 - d, 0.0);
    if (d >= 2) return 0;
    return d <= 1 ? 1.25 * d * d * d - 2.25 * d * d + 1 : -0.75 * d * d * d + 3.75 * d * d - 6 * d + 3;
  }

  // -1 for a zero.
  int64_t source(int64_t pixel, int64_t extent) const {
    if (border == "zeros") return pixel >= 0 && pixel < extent ? pixel : -1;
    if (border == "border" || extent == 1) return std::clamp<int64_t>(pixel, 0, extent - 1);
    while (pixel < 0 || pixel >= extent) {
      pixel = pixel < 0 ? -pixel - !align_corners : 2 * (extent - 1) + !align_corners - pixel;
    }
    return pixel;
  }
};

// [N, H, W, C] at the (x, y) of [N, H', W', 2].
inline Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridRule& rule) {
  const auto element = [&](int64_t n, int64_t i, int64_t j, int64_t c) {
    const double x = rule.position(grid.at(n, i, j, 0), input.shape[2]);
    const double y = rule.position(grid.at(n, i, j, 1), input.shape[1]);
    double sum = 0;
    for (int64_t p = std::llround(y) - 2; p <= std::llround(y) + 2; ++p) {
      for (int64_t q = std::llround(x) - 2; q <= std::llround(x) + 2; ++q) {
        const int64_t row = rule.source(p, input.shape[1]), column = rule.source(q, input.shape[2]);
        if (row >= 0 && column >= 0) sum += rule.weight(y, p) * rule.weight(x, q) * input.at(n, row, column, c);
      }
    }
    return sum;
  };
  return tabulate({grid.shape[0], grid.shape[1], grid.shape[2], input.shape[3]}, element);
}

}  // namespace ws::reference
