// Max and average pooling on channels-last maps, with PyTorch's and ONNX's rules. NaN wins a maximum. A window with
// nothing of the input in it gives 0. Sums are fp32, and results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/core/window.h"

namespace ws {

enum class PoolMode { max, average, average_with_padding };

struct PoolParams {
  PoolMode mode = PoolMode::max;
  Window window;
  Rounding rounding = Rounding::down;
  Padding padding = Padding::given;
};

Shape pool_shape(const PoolParams& params, const Shape& input);
void pool(const Queue& queue, const PoolParams& params, const ConstView& input, const View& output);

struct PoolProblem {
  PoolParams params;
  DType dtype;
  const void* input;
  void* output;
  MapSize in, out;
};

namespace cpu {
void pool(const Queue& queue, const PoolProblem& problem);
}

namespace cuda {
void pool(const Queue& queue, const PoolProblem& problem);
}

}  // namespace ws
