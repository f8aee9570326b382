#pragma once

#include <cstdint>

namespace ws {

// The values are those of ws_activation in the C API. Each passes NaN through.
enum class Activation {
  identity,
  relu,
  relu6,
  sigmoid,
  hard_swish,  // x * clamp(x / 6 + 1 / 2, 0, 1)
  silu,        // x * sigmoid(x)
  gelu,        // x * (1 + erf(x / sqrt(2))) / 2
};

// How fp32 sums become a result: output[row, column] = activation(sum + bias[column] + residual[row, column]).
struct Epilogue {
  void* output = nullptr;
  int64_t row_stride = 0;          // In elements, of output and residual.
  int32_t* overflow = nullptr;     // See Queue.
  const float* bias = nullptr;     // Optional.
  const void* residual = nullptr;  // Optional; may be the output itself.
  Activation activation = Activation::identity;
};

}  // namespace ws
