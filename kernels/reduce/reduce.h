// Reduces neighbouring axes of a tensor of floats or of i64. Floats are summed in fp32. A NaN wins a maximum or a
// minimum, and is the place that an argmax or argmin finds. Results repeat bit for bit.
#pragma once

#include "kernels/copy/strided.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// Those from first_max on give i64 places. Among equals they take the first or the last.
enum class Reduction { sum, mean, product, max, min, first_max, last_max, first_min, last_min };

struct ReduceParams {
  Reduction reduction;
  int first_axis, end_axis;
};

DType reduced_type(Reduction reduction, DType input);
// The reduced axes are kept, with a size of 1.
Shape reduced_shape(const ReduceParams& params, const Shape& input);
// Floats may be given in another float type than they came in.
void reduce(const Queue& queue, const ReduceParams& params, const ConstView& input, const View& output);

struct ReduceProblem {
  Reduction reduction;
  DType input_dtype, output_dtype;
  const void* input;
  void* output;
  int32_t* overflow;
  AxisSplit split;
};

namespace cpu {
void reduce(const Queue& queue, const ReduceProblem& problem);
}

namespace cuda {
void reduce(const Queue& queue, const ReduceProblem& problem);
}

}  // namespace ws
