// Squeeze-and-excitation on channels-last maps: output = input * gate(excite(activation(squeeze(mean(input))))), where
// the mean is over each image's pixels. Everything between the input and the last product is fp32. Results repeat bit
// for bit for the same shapes, device and thread count.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

enum class Gate { sigmoid, hard_sigmoid };

struct SqueezeExciteParams {
  Activation activation = Activation::identity;
  Gate gate = Gate::sigmoid;
  float alpha = 0.2f, beta = 0.5f;  // hard_sigmoid is clamp(alpha * x + beta, 0, 1).
  bool residual = false;            // Adds the input.
};

// All f32 on the host. The biases are optional.
struct SqueezeExciteWeights {
  ConstView squeeze_weight, squeeze_bias;  // [hidden, channels, 1, 1] and [hidden]
  ConstView excite_weight, excite_bias;    // [channels, hidden, 1, 1] and [channels]
};

// Good for every storage type. A channel's factor is excite's result * scale + shift.
struct SqueezeExciteFilter {
  Filter squeeze, excite;
  float scale, shift;
};

SqueezeExciteFilter pack_squeeze_excite(const Device& device, const SqueezeExciteParams& params,
                                        const SqueezeExciteWeights& weights);
size_t squeeze_excite_scratch_bytes(const SqueezeExciteFilter& filter, const Device& device, const Shape& input);
// The output may be the input.
void squeeze_excite(const Queue& queue, const SqueezeExciteFilter& filter, const ConstView& input, const View& output);

struct SqueezeExciteProblem {
  DType dtype;
  const void* input;
  void* output;
  int32_t* overflow;
  int batch, pixels, channels;
  int max_parts;         // Into which an image's pixels may be cut.
  float* part_sums;      // [batch][parts][channels]
  float *means, *gates;  // [batch][channels]
  float scale, shift;
};

namespace cpu {
void channel_means(const Queue& queue, const SqueezeExciteProblem& problem);
void gate_channels(const Queue& queue, const SqueezeExciteProblem& problem);
}  // namespace cpu

namespace cuda {
void channel_means(const Queue& queue, const SqueezeExciteProblem& problem);
void gate_channels(const Queue& queue, const SqueezeExciteProblem& problem);
}  // namespace cuda

}  // namespace ws
