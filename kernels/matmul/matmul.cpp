#include "kernels/matmul/matmul.h"

namespace ws {
namespace {

Shape with_matrix(const Shape& shape, int64_t rows, int64_t columns) {
  return with_size(with_size(shape, shape.rank() - 2, rows), shape.rank() - 1, columns);
}

// The steps from matrix to matrix, which are 0 along an axis that broadcasts.
Strided matrices_of(const Shape& operand, const Shape& batch) {
  return broadcast_to({with_matrix(operand, 1, 1), dense(operand).steps}, batch);
}

}  // namespace

Shape matmul_shape(const MatmulParams& params, const Shape& left, const Shape& right) {
  const int rank = left.rank();
  require(rank >= 2 && right.rank() == rank, "the operands are {} and {}, expected one rank of at least 2", left,
          right);
  const int depth_axis = params.transposed ? rank - 1 : rank - 2;
  require(left.back() == right[depth_axis], "the operands are {} and {}, whose depths are {} and {}", left, right,
          left.back(), right[depth_axis]);
  return with_matrix(broadcast_shape(with_matrix(left, 1, 1), with_matrix(right, 1, 1)), left[rank - 2],
                     right[params.transposed ? rank - 2 : rank - 1]);
}

size_t matmul_scratch_bytes(const Device& device) { return device.is_cuda() ? 0 : cpu::matmul_scratch_bytes(device); }

void matmul(const Queue& queue, const MatmulParams& params, const ConstView& left, const ConstView& right,
            const View& output) {
  require_floats("left", left);
  require_tensor("right", right, left.dtype, right.shape);
  require_tensor("output", output, left.dtype, matmul_shape(params, left.shape, right.shape));
  require_overflow_flag(queue, left.dtype);
  require_scratch(queue, matmul_scratch_bytes(queue.device));
  if (output.shape.count() == 0 || left.shape.back() == 0) return zero(queue, output.data, output.bytes());
  const Shape batch = with_matrix(output.shape, 1, 1);
  const MatmulProblem problem{left.dtype,
                              params.transposed,
                              left.data,
                              right.data,
                              {output.data, output.shape.back(), queue.overflow},
                              batch.count(),
                              static_cast<int>(left.shape[left.shape.rank() - 2]),
                              static_cast<int>(output.shape.back()),
                              static_cast<int>(left.shape.back()),
                              loops_between(matrices_of(left.shape, batch), matrices_of(right.shape, batch))};
  (queue.is_cuda() ? cuda::matmul : cpu::matmul)(queue, problem);
}

}  // namespace ws
