// Sum-pooling with CroW's weights (Kalantidis, Mellina and Osindero, 2016), in one pass over the features X:
//
//   spatial weight  a[p] = sqrt(T[p] / sqrt(sum of T^2)), with T[p] = max(0, sum over channels of X[p, k])
//   channel weight  b[k] = ln(sum of Q / Q[k]), or 0 where Q[k] = 0, with Q[k] the count of pixels where X[p, k] > 0
//   output[k]       = b[k] * sum over pixels of a[p] * X[p, k]
//
// Sums are fp32, and results repeat bit for bit for the same shapes, device and thread count.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

struct CrowParams {
  bool spatial_weights = true, channel_weights = true;
};

inline constexpr CrowParams kSumPooling{false, false};

size_t crow_scratch_bytes(const Device& device, const Shape& features);
// [batch, height, width, channels] to f32 [batch, channels].
void crow(const Queue& queue, const CrowParams& params, const ConstView& features, const View& output);

struct CrowProblem {
  CrowParams params;
  DType dtype;
  const void* features;
  float* output;
  int batch, pixels, channels;
  int parts, part_pixels;  // Each image is cut into parts, which are summed apart and then together.
  // Per image and part: weighted sums [channels], counts [channels] and the sum of T^2.
  float *sums, *counts, *energies;
};

namespace cpu {
void crow(const Queue& queue, const CrowProblem& problem);
}

namespace cuda {
void crow(const Queue& queue, const CrowProblem& problem);
}

}  // namespace ws
