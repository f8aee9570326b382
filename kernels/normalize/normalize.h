// L2 normalisation along the last axis; a vector of zeros stays zero. Values are scaled by the largest first, so their
// squares neither overflow nor vanish. Results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// The output may be the input.
void l2_normalize(const Queue& queue, const ConstView& input, const View& output);

struct NormalizeProblem {
  DType dtype;
  const void* input;
  void* output;
  int64_t rows;
  int width;
};

namespace cpu {
void l2_normalize(const Queue& queue, const NormalizeProblem& problem);
}

namespace cuda {
void l2_normalize(const Queue& queue, const NormalizeProblem& problem);
}

}  // namespace ws
