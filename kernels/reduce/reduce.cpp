#include "kernels/reduce/reduce.h"

#include "kernels/reduce/partial.h"

namespace ws {

DType reduced_type(Reduction reduction, DType input) { return finds_place(reduction) ? DType::i64 : input; }

Shape reduced_shape(const ReduceParams& params, const Shape& input) {
  const AxisSplit split = split_at(input, params.first_axis, params.end_axis);
  require(split.size <= Shape::kMaxSize, "the input is {}, expected at most 2^30 values for each result", input);
  require(split.size > 0 || split.outer * split.inner == 0 || !finds_place(params.reduction),
          "the input is {}, so there is no place to find", input);
  Shape shape = input;
  for (int axis = params.first_axis; axis < params.end_axis; ++axis) shape = with_size(shape, axis, 1);
  return shape;
}

void reduce(const Queue& queue, const ReduceParams& params, const ConstView& input, const View& output) {
  const DType dtype = reduced_type(params.reduction, input.dtype);
  require_tensor("input", input, is_float(input.dtype) ? input.dtype : DType::i64, input.shape);
  require_tensor("output", output, is_float(dtype) && is_float(output.dtype) ? output.dtype : dtype,
                 reduced_shape(params, input.shape));
  require_overflow_flag(queue, output.dtype);
  if (output.shape.count() == 0) return;
  (queue.is_cuda() ? cuda::reduce : cpu::reduce)(
      queue, {params.reduction, input.dtype, output.dtype, input.data, output.data, queue.overflow,
              split_at(input.shape, params.first_axis, params.end_axis)});
}

}  // namespace ws
