#pragma once

#include <cmath>

#include "tests/reference/tensor.h"

namespace ws::reference {

// Time-major, as ONNX defines it after the input projection.
struct Lstm {
  Tensor gates;                 // [steps, batch, directions * 4 * hidden], in the order i, o, f, g.
  Tensor recurrent;             // [directions, 4 * hidden, hidden]
  bool reversed = false;        // Of a single direction.
  Tensor lengths;               // Optional.
  Tensor initial_h, initial_c;  // Optional; [directions, batch, hidden].

  struct Result {
    Tensor output, final_h, final_c;
  };

  Result run() const {
    const int64_t steps = gates.shape[0], batch = gates.shape[1];
    const int64_t directions = recurrent.shape[0], hidden = recurrent.shape[2];
    const Tensor state({directions, batch, hidden});
    Result result{Tensor({steps, batch, directions * hidden}), state, state};
    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    for (int64_t run = 0; run < directions * batch; ++run) {
      const int64_t way = run / batch, sequence = run % batch;
      const int64_t length = lengths.empty() ? steps : static_cast<int64_t>(lengths[sequence]);
      if (length == 0) continue;
      double *h = &result.final_h[run * hidden], *c = &result.final_c[run * hidden];
      for (int64_t u = 0; u < hidden; ++u) {
        h[u] = initial_h.empty() ? 0 : initial_h[run * hidden + u];
        c[u] = initial_c.empty() ? 0 : initial_c[run * hidden + u];
      }
      for (int64_t step = 0; step < length; ++step) {
        const int64_t time = way == 1 || reversed ? length - 1 - step : step;
        const int64_t place = ((time * batch + sequence) * directions + way) * hidden;
        std::vector<double> z(4 * hidden);
        for (int64_t row = 0; row < 4 * hidden; ++row) {
          z[row] = gates[4 * place + row];
          for (int64_t k = 0; k < hidden; ++k) z[row] += recurrent[(way * 4 * hidden + row) * hidden + k] * h[k];
        }
        for (int64_t u = 0; u < hidden; ++u) {
          c[u] = sigmoid(z[2 * hidden + u]) * c[u] + sigmoid(z[u]) * std::tanh(z[3 * hidden + u]);
          result.output[place + u] = h[u] = sigmoid(z[hidden + u]) * std::tanh(c[u]);
        }
      }
    }
    return result;
  }
};

}  // namespace ws::reference
