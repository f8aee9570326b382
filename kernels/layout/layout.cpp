#include "kernels/layout/layout.h"

#include <algorithm>

namespace ws {
namespace {

// Moves the axes from `new_second` on in front of the others, the batch apart.
Shape rotated(const Shape& shape, int new_second) {
  if (shape.rank() < 3) return shape;
  std::array<int64_t, Shape::kMaxRank> sizes{shape[0]};
  const auto old = shape.sizes();
  std::rotate_copy(old.begin() + 1, old.begin() + new_second, old.end(), sizes.begin() + 1);
  return Shape(std::span(sizes.data(), old.size()));
}

// `rows` is the product of the axes that move to the end.
void transpose(const Queue& queue, const ConstView& input, const View& output, const Shape& expected, int64_t rows) {
  require_floats("input", input);
  require_floats("output", output);
  require_tensor("output", output, output.dtype, expected);
  require_overflow_flag(queue, output.dtype);
  const int64_t count = expected.count();
  if (count == 0) return;
  TransposeProblem problem{input.dtype, output.dtype, input.data, output.data, queue.overflow, 1, 1, count};
  if (rows > 1 && count / expected[0] > rows) {
    problem.batch = expected[0];
    problem.rows = rows;
    problem.columns = count / expected[0] / rows;
  }
  (queue.is_cuda() ? cuda::transpose : cpu::transpose)(queue, problem);
}

}  // namespace

Shape channels_last_shape(const Shape& channels_first) { return rotated(channels_first, 2); }
Shape channels_first_shape(const Shape& channels_last) { return rotated(channels_last, channels_last.rank() - 1); }

void to_channels_last(const Queue& queue, const ConstView& input, const View& output) {
  transpose(queue, input, output, channels_last_shape(input.shape), input.shape.rank() < 3 ? 1 : input.shape[1]);
}

void to_channels_first(const Queue& queue, const ConstView& input, const View& output) {
  int64_t positions = 1;
  for (int axis = 1; axis + 1 < input.shape.rank(); ++axis) positions *= input.shape[axis];
  transpose(queue, input, output, channels_first_shape(input.shape), positions);
}

void convert_type(const Queue& queue, const ConstView& input, const View& output) {
  transpose(queue, input, output, input.shape, 1);
}

}  // namespace ws
