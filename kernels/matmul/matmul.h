// The product of two tensors that are both made at run time: [..., M, K] by [..., K, N], of one rank and one float
// type. The leading axes broadcast. Sums are fp32, and results repeat bit for bit.
#pragma once

#include "kernels/copy/copy.h"
#include "kernels/core/epilogue.h"
#include "kernels/core/view.h"

namespace ws {

struct MatmulParams {
  bool transposed = false;  // The right operand is [..., N, K].
};

Shape matmul_shape(const MatmulParams& params, const Shape& left, const Shape& right);
size_t matmul_scratch_bytes(const Device& device);
void matmul(const Queue& queue, const MatmulParams& params, const ConstView& left, const ConstView& right,
            const View& output);

struct MatmulProblem {
  DType dtype;
  bool transposed;
  const void *left, *right;
  Epilogue epilogue;  // Its rows are those of all the matrices.
  int64_t matrices;
  int rows, columns, depth;
  CopyLoops batch;  // Over the leading axes. The source's steps are the left operand's, the target's the right one's.
};

namespace cpu {
size_t matmul_scratch_bytes(const Device& device);
void matmul(const Queue& queue, const MatmulProblem& problem);
}  // namespace cpu

namespace cuda {
void matmul(const Queue& queue, const MatmulProblem& problem);
}

}  // namespace ws
