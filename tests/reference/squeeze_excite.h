#pragma once

#include "tests/reference/elementwise.h"

namespace ws::reference {

struct SqueezeExcite {
  Tensor squeeze_weight, squeeze_bias, excite_weight, excite_bias;  // The biases may be empty.
  std::string activation = "identity";
  bool hard = false, residual = false;
  double alpha = 0.2, beta = 0.5;

  Tensor operator()(const Tensor& input) const {
    const int64_t batch = input.shape[0], pixels = input.shape[1] * input.shape[2], channels = input.shape[3];
    Tensor means({batch, 1, 1, channels});
    for (int64_t i = 0; i < input.shape.count(); ++i) {
      means.at(i / channels / pixels, 0, 0, i % channels) += input[i] / static_cast<double>(pixels);
    }
    const auto product = [&](const Tensor& rows, const Tensor& weight, const Tensor& bias, const std::string& name) {
      return tabulate({batch, 1, 1, weight.shape[0]}, [&](int64_t n, int64_t, int64_t, int64_t o) {
        double sum = bias.empty() ? 0 : bias[o];
        for (int64_t c = 0; c < weight.shape[1]; ++c) sum += weight.at(o, c, 0, 0) * rows.at(n, 0, 0, c);
        return activate(sum, name);
      });
    };
    const Tensor gates = product(product(means, squeeze_weight, squeeze_bias, activation), excite_weight, excite_bias,
                                 hard ? "identity" : "sigmoid");
    return tabulate(input.shape, [&](int64_t n, int64_t i, int64_t j, int64_t c) {
      const double gate = hard ? std::clamp(alpha * gates.at(n, 0, 0, c) + beta, 0.0, 1.0) : gates.at(n, 0, 0, c);
      return input.at(n, i, j, c) * gate + (residual ? input.at(n, i, j, c) : 0);
    });
  }
};

}  // namespace ws::reference
