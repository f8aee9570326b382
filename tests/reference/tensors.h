// Operations on tensors of any rank, one element at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "tests/reference/tensor.h"

namespace ws::reference {

using Index = std::vector<int64_t>;

template <class Element>
Tensor tabulate_any(const Shape& shape, const Element& element) {
  Tensor result(shape);
  Index index(shape.rank());
  for (int64_t flat = 0; flat < shape.count(); ++flat) {
    int64_t rest = flat;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) index[axis] = rest % shape[axis];
    result[flat] = element(index);
  }
  return result;
}

// With NumPy's broadcasting.
inline double element_at(const Tensor& tensor, const Index& index) {
  int64_t flat = 0;
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    flat = flat * tensor.shape[axis] + index[index.size() - tensor.shape.rank() + axis] % tensor.shape[axis];
  }
  return tensor[flat];
}

inline double operation(const std::string& name, double a, double b, double c) {
  const double sigmoid = 1 / (1 + std::exp(-a));
  const std::map<std::string, double> results{{"identity", a},
                                              {"relu", std::max(a, 0.0)},
                                              {"relu6", std::clamp(a, 0.0, 6.0)},
                                              {"sigmoid", sigmoid},
                                              {"hard_swish", a * std::clamp(a + 3, 0.0, 6.0) / 6},
                                              {"silu", a * sigmoid},
                                              {"gelu", a * std::erfc(-a / std::sqrt(2)) / 2},
                                              {"abs", std::abs(a)},
                                              {"sign", (a > 0) - (a < 0)},
                                              {"floor", std::floor(a)},
                                              {"ceil", std::ceil(a)},
                                              {"round", a - std::remainder(a, 1)},
                                              {"truncate", std::trunc(a)},
                                              {"sqrt", std::sqrt(a)},
                                              {"exp", std::exp(a)},
                                              {"log", std::log(a)},
                                              {"softplus", std::log(1 + std::exp(a))},
                                              {"tanh", std::tanh(a)},
                                              {"erf", std::erf(a)},
                                              {"sin", std::sin(a)},
                                              {"cos", std::cos(a)},
                                              {"atan", std::atan(a)},
                                              {"add", a + b},
                                              {"subtract", a - b},
                                              {"multiply", a * b},
                                              {"divide", a / b},
                                              {"power", std::pow(a, b)},
                                              {"minimum", std::min(a, b)},
                                              {"maximum", std::max(a, b)},
                                              {"remainder", a - b * std::trunc(a / b)},
                                              {"modulo", a - b * std::floor(a / b)},
                                              {"equal", a == b},
                                              {"less", a < b},
                                              {"less_equal", a <= b},
                                              {"multiply_add", a * b + c},
                                              {"select", a != 0 ? b : c}};
  return results.at(name);
}

// The values along one axis, through the element at `index`.
inline std::vector<double> line_through(const Tensor& tensor, Index index, int axis) {
  std::vector<double> line;
  for (index[axis] = 0; index[axis] < tensor.shape[axis]; ++index[axis]) line.push_back(element_at(tensor, index));
  return line;
}

inline double reduce(const std::string& mode, const std::vector<double>& line) {
  double sum = 0, product = 1;
  for (const double value : line) {
    sum += value;
    product *= value;
  }
  if (mode == "sum") return sum;
  if (mode == "mean") return sum / static_cast<double>(line.size());
  if (mode == "product") return product;
  const auto best =
      mode.ends_with("max") ? std::max_element(line.begin(), line.end()) : std::min_element(line.begin(), line.end());
  if (mode.starts_with("first")) return static_cast<double>(best - line.begin());
  return mode.starts_with("last") ? static_cast<double>(line.rend() - std::find(line.rbegin(), line.rend(), *best) - 1)
                                  : *best;
}

inline Tensor softmax(const Tensor& input, bool logarithms) {
  Tensor result = input;
  const int64_t width = input.shape.back();
  for (int64_t first = 0; first < input.shape.count(); first += width) {
    const double shift = *std::max_element(&input.values[first], &input.values[first] + width);
    double sum = 0;
    for (int64_t i = first; i < first + width; ++i) sum += std::exp(input[i] - shift);
    for (int64_t i = first; i < first + width; ++i) {
      result[i] = logarithms ? input[i] - shift - std::log(sum) : std::exp(input[i] - shift) / sum;
    }
  }
  return result;
}

}  // namespace ws::reference
