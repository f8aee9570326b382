// Tensors that are not dense: each axis has its own step, in elements. A step may be 0 or negative.
#pragma once

#include "kernels/core/shape.h"

namespace ws {

using Steps = std::array<int64_t, Shape::kMaxRank>;

struct Strided {
  Shape shape;
  Steps steps{};
};

Strided dense(const Shape& shape);
// A dense tensor whose axis i is the source model's axis order[i], with its axes put back in the source's order.
Strided in_source_order(const Shape& shape, std::span<const int> order);
// NumPy's rules: axes are matched from the last, and a size of 1 repeats.
Shape broadcast_shape(const Shape& a, const Shape& b);
Strided broadcast_to(const Strided& tensor, const Shape& shape);

Shape with_size(const Shape& shape, int axis, int64_t size);

// A tensor as [outer][size][inner] about one of its axes.
struct AxisSplit {
  int64_t outer, size, inner;
};

// The axes [first, end) count as one.
AxisSplit split_at(const Shape& shape, int first, int end);

}  // namespace ws
