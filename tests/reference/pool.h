#pragma once

#include <cmath>

#include "tests/reference/tensor.h"

namespace ws::reference {

struct Pool {
  Axis y, x;
  bool maximum = true, count_padding = false, round_up = false;

  int64_t outputs(const Axis& axis, int64_t inputs) const {
    if (!round_up) return axis.outputs(inputs);
    const int64_t count = axis.outputs(inputs + axis.stride - 1);
    return axis.position(count - 1, 0) >= inputs ? count - 1 : count;
  }

  Tensor operator()(const Tensor& input) const {
    const int64_t height = input.shape[1], width = input.shape[2];
    const Shape shape{input.shape[0], outputs(y, height), outputs(x, width), input.shape[3]};
    return tabulate(shape, [&](int64_t n, int64_t i, int64_t j, int64_t c) {
      double largest = -INFINITY, sum = 0, real = 0, padded = 0;
      for (int a = 0; a < y.size; ++a) {
        for (int e = 0; e < x.size; ++e) {
          const int64_t p = y.position(i, a), q = x.position(j, e);
          padded += p < height + y.after && q < width + x.after;
          if (p < 0 || p >= height || q < 0 || q >= width) continue;
          largest = std::fmax(largest, input.at(n, p, q, c));
          sum += input.at(n, p, q, c);
          ++real;
        }
      }
      return real == 0 ? 0 : maximum ? largest : sum / (count_padding ? padded : real);
    });
  }
};

}  // namespace ws::reference
