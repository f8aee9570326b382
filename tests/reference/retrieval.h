// CroW pooling, and the steps from its result to a ranking.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/reference/tensor.h"

namespace ws::reference {

inline Tensor crow(const Tensor& features, bool spatial, bool channel) {
  const int64_t pixels = features.shape[1] * features.shape[2], channels = features.shape[3];
  Tensor result({features.shape[0], channels});
  for (int64_t n = 0; n < features.shape[0]; ++n) {
    const double* x = features.values.data() + n * pixels * channels;
    std::vector<double> response(pixels), share(channels);
    for (int64_t i = 0; i < pixels * channels; ++i) {
      response[i / channels] += x[i];
      share[i % channels] += x[i] > 0 ? 1.0 / static_cast<double>(pixels) : 0;
    }
    for (double& value : response) value = std::max(value, 0.0);
    const double norm = std::sqrt(std::inner_product(response.begin(), response.end(), response.begin(), 0.0));
    const double shares = std::accumulate(share.begin(), share.end(), 0.0);
    for (int64_t i = 0; i < pixels * channels; ++i) {
      const double alpha = !spatial ? 1 : norm == 0 ? 0 : std::sqrt(response[i / channels] / norm);
      const double beta = !channel ? 1 : share[i % channels] == 0 ? 0 : std::log(shares / share[i % channels]);
      result[n * channels + i % channels] += alpha * beta * x[i];
    }
  }
  return result;
}

inline Tensor l2_normalize(Tensor rows) {
  for (auto row = rows.values.begin(); row != rows.values.end(); row += rows.shape.back()) {
    const double norm = std::sqrt(std::inner_product(row, row + rows.shape.back(), row, 0.0));
    std::for_each(row, row + rows.shape.back(), [&](double& value) { value = norm == 0 ? 0 : value / norm; });
  }
  return rows;
}

// Every row of `left` with every row of `right`.
inline Tensor dot_products(const Tensor& left, const Tensor& right) {
  const int64_t rows = right.shape[0], width = right.shape[1];
  Tensor result({left.shape[0], rows});
  for (int64_t i = 0; i < result.shape.count(); ++i) {
    for (int64_t c = 0; c < width; ++c) result[i] += left[i / rows * width + c] * right[i % rows * width + c];
  }
  return result;
}

inline Tensor whiten(Tensor rows, const Tensor& mean, const Tensor& projection) {
  for (int64_t i = 0; i < rows.shape.count(); ++i) rows[i] -= mean[i % mean.shape[0]];
  return l2_normalize(dot_products(rows, projection));
}

// The indices of each row's k best scores.
inline Tensor top_k(const Tensor& scores, int64_t k) {
  const int64_t count = scores.shape[1];
  Tensor result({scores.shape[0], k});
  for (int64_t row = 0; row < scores.shape[0]; ++row) {
    const double* values = scores.values.data() + row * count;
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return !std::isnan(values[a]) && (std::isnan(values[b]) || values[a] > values[b]);
    });
    std::copy_n(order.begin(), k, result.values.begin() + row * k);
  }
  return result;
}

}  // namespace ws::reference
