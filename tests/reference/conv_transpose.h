#pragma once

#include "tests/reference/elementwise.h"

namespace ws::reference {

// Every input scatters through every tap. `weight` is [in, out / groups, kh, kw]; the axes' `after` is unused.
inline Tensor conv_transpose(const Tensor& input, const Tensor& weight, const Tensor& bias, const Axis& y,
                             const Axis& x, int64_t height, int64_t width, const std::string& activation) {
  const int64_t outputs = bias.shape[0], per_group = weight.shape[1],
                group_inputs = weight.shape[0] * per_group / outputs;
  Tensor result =
      tabulate({input.shape[0], height, width, outputs}, [&](int64_t, int64_t, int64_t, int64_t o) { return bias[o]; });
  for (int64_t pixel = 0; pixel < input.shape[0] * input.shape[1] * input.shape[2]; ++pixel) {
    const int64_t n = pixel / input.shape[2] / input.shape[1], i = pixel / input.shape[2] % input.shape[1],
                  j = pixel % input.shape[2];
    for (int tap = 0; tap < y.size * x.size; ++tap) {
      const int64_t p = y.position(i, tap / x.size), q = x.position(j, tap % x.size);
      if (p < 0 || p >= height || q < 0 || q >= width) continue;
      for (int64_t c = 0; c < input.shape[3]; ++c) {
        for (int64_t o = 0; o < per_group; ++o) {
          result.at(n, p, q, c / group_inputs * per_group + o) +=
              input.at(n, i, j, c) * weight.at(c, o, tap / x.size, tap % x.size);
        }
      }
    }
  }
  for (double& value : result.values) value = activate(value, activation);
  return result;
}

}  // namespace ws::reference
