#pragma once

#include <algorithm>

#include "tests/reference/tensor.h"

namespace ws::reference {

// [a, b, M, K] by [a, b, K, N], or by [a, b, N, K] if `transposed`. A leading size of 1 repeats.
inline Tensor matmul(const Tensor& left, const Tensor& right, bool transposed) {
  const Shape &l = left.shape, &r = right.shape;
  const auto element = [&](int64_t a, int64_t b, int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t k = 0; k < l[3]; ++k) {
      sum += left.at(a % l[0], b % l[1], row, k) *
             right.at(a % r[0], b % r[1], transposed ? column : k, transposed ? k : column);
    }
    return sum;
  };
  return tabulate({std::max(l[0], r[0]), std::max(l[1], r[1]), l[2], r[transposed ? 2 : 3]}, element);
}

}  // namespace ws::reference
