#include "kernels/copy/strided.h"

#include <algorithm>

namespace ws {

Strided dense(const Shape& shape) {
  Strided tensor{shape};
  int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; step *= shape[axis--]) tensor.steps[axis] = step;
  return tensor;
}

Strided in_source_order(const Shape& shape, std::span<const int> order) {
  require(std::ssize(order) == shape.rank(), "the tensor is {}, expected {} dimensions", shape, order.size());
  const Steps steps = dense(shape).steps;
  Steps sizes{}, moved{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    sizes[order[axis]] = shape[axis];
    moved[order[axis]] = steps[axis];
  }
  return {Shape(std::span(sizes.data(), order.size())), moved};
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast_shape(b, a);
  Steps sizes{};
  for (int axis = 0, other = b.rank() - a.rank(); axis < a.rank(); ++axis, ++other) {
    const int64_t size = other < 0 ? 1 : b[other];
    require(size == a[axis] || size == 1 || a[axis] == 1, "the shapes {} and {} do not broadcast", a, b);
    sizes[axis] = size == 1 ? a[axis] : size;
  }
  return Shape(std::span(sizes.data(), a.rank()));
}

Strided broadcast_to(const Strided& tensor, const Shape& shape) {
  require(broadcast_shape(tensor.shape, shape) == shape, "{} does not broadcast to {}", tensor.shape, shape);
  Strided wide{shape};
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    wide.steps[shape.rank() - tensor.shape.rank() + axis] = tensor.shape[axis] == 1 ? 0 : tensor.steps[axis];
  }
  return wide;
}

Shape with_size(const Shape& shape, int axis, int64_t size) {
  Steps sizes{};
  std::copy_n(shape.sizes().begin(), shape.rank(), sizes.begin());
  sizes[axis] = size;
  return Shape(std::span(sizes.data(), shape.rank()));
}

AxisSplit split_at(const Shape& shape, int first, int end) {
  require(first >= 0 && first < end && end <= shape.rank(), "the tensor is {}, which has no axes {} to {}", shape,
          first, end - 1);
  AxisSplit split{1, 1, 1};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (axis < first ? split.outer : axis < end ? split.size : split.inner) *= shape[axis];
  }
  return split;
}

}  // namespace ws
