// output = activation((input * scale[channel] + shift[channel]) combined with other), computed in fp32. Every part but
// the input is optional, so this one kernel is also an activation, a sum, a product and a batch norm.
#pragma once

#include "kernels/core/epilogue.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

enum class Combine { add, subtract, multiply };

struct ElementwiseParams {
  Combine combine = Combine::add;
  Activation activation = Activation::identity;
};

struct ElementwiseTensors {
  ConstView input;         // Channels are the last axis.
  ConstView scale, shift;  // f32 [channels]; both or neither.
  ConstView other;         // As the input.
  View output;             // As the input; may be the input or `other`.
};

void elementwise(const Queue& queue, const ElementwiseParams& params, const ElementwiseTensors& io);

struct ElementwiseProblem {
  ElementwiseParams params;
  DType dtype;
  const void *input, *other;
  const float *scale, *shift;
  void* output;
  int32_t* overflow;
  int64_t count, period;  // Scale and shift repeat every `period` elements; without them it is the count.
};

namespace cpu {
void elementwise(const Queue& queue, const ElementwiseProblem& problem);
}

namespace cuda {
void elementwise(const Queue& queue, const ElementwiseProblem& problem);
}

}  // namespace ws
