// Moves tensors between the frameworks' layout (channels second) and ours (channels last), converting the type on the
// way. Below three dimensions the two layouts are the same.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

Shape channels_last_shape(const Shape& channels_first);
Shape channels_first_shape(const Shape& channels_last);

void to_channels_last(const Queue& queue, const ConstView& input, const View& output);
void to_channels_first(const Queue& queue, const ConstView& input, const View& output);
void convert_type(const Queue& queue, const ConstView& input, const View& output);

// [batch][rows][columns] to [batch][columns][rows].
struct TransposeProblem {
  DType input_dtype, output_dtype;
  const void* input;
  void* output;
  int32_t* overflow;
  int64_t batch, rows, columns;
};

namespace cpu {
void transpose(const Queue& queue, const TransposeProblem& problem);
}

namespace cuda {
void transpose(const Queue& queue, const TransposeProblem& problem);
}

}  // namespace ws
