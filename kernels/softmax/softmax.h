// Softmax, or its logarithm, along the last axis, computed in fp32. Results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

enum class SoftmaxForm { probabilities, logarithms };

// The output has the input's type or is f32, and may be the input.
void softmax(const Queue& queue, SoftmaxForm form, const ConstView& input, const View& output);

struct SoftmaxProblem {
  SoftmaxForm form;
  DType input_dtype, output_dtype;
  const void* input;
  void* output;
  int32_t* overflow;
  int64_t rows;
  int width;
};

namespace cpu {
void softmax(const Queue& queue, const SoftmaxProblem& problem);
}

namespace cuda {
void softmax(const Queue& queue, const SoftmaxProblem& problem);
}

}  // namespace ws
