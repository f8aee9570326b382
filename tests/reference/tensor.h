// The references in this folder are plain loops in double precision. They include nothing from the library but
// Shape, so that a fault in its geometry cannot agree with itself.
#pragma once

#include <vector>

#include "kernels/core/shape.h"

namespace ws::reference {

struct Tensor {
  Tensor() = default;
  explicit Tensor(const Shape& shape, double value = 0) : shape(shape), values(shape.count(), value) {}
  Tensor(const Shape& shape, std::vector<double> values) : shape(shape), values(std::move(values)) {}

  bool empty() const { return values.empty(); }
  double& operator[](int64_t index) { return values[index]; }
  double operator[](int64_t index) const { return values[index]; }
  double& at(int64_t a, int64_t b, int64_t c, int64_t d) { return values[index_of(a, b, c, d)]; }
  double at(int64_t a, int64_t b, int64_t c, int64_t d) const { return values[index_of(a, b, c, d)]; }
  int64_t index_of(int64_t a, int64_t b, int64_t c, int64_t d) const {
    return ((a * shape[1] + b) * shape[2] + c) * shape[3] + d;
  }
  std::vector<float> floats() const { return {values.begin(), values.end()}; }

  Shape shape;
  std::vector<double> values;
};

// A rank-4 tensor whose element (a, b, c, d) is element(a, b, c, d).
template <class Element>
Tensor tabulate(const Shape& shape, const Element& element) {
  Tensor result(shape);
  for (int64_t i = 0; i < shape.count(); ++i) {
    result[i] = element(i / shape[3] / shape[2] / shape[1], i / shape[3] / shape[2] % shape[1], i / shape[3] % shape[2],
                        i % shape[3]);
  }
  return result;
}

// size, stride, dilation and padding along one axis.
struct Axis {
  int size = 1, stride = 1, dilation = 1, before = 0, after = 0;

  int64_t outputs(int64_t inputs) const {
    return (inputs + before + after - int64_t{dilation} * (size - 1) - 1) / stride + 1;
  }
  int64_t position(int64_t output, int64_t tap) const { return output * stride - before + tap * dilation; }
};

}  // namespace ws::reference
