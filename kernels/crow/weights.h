// CroW's weights, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "kernels/core/arithmetic.h"
#include "kernels/crow/crow.h"

namespace ws {

// Before the division by the whole map's norm, which spatial_factor makes up for.
WS_HOST_DEVICE float spatial_weight(const CrowParams& params, float response) {
  return params.spatial_weights ? sqrtf(greater(response, 0.0f)) : 1.0f;
}

WS_HOST_DEVICE float response_energy(float response) { return response < 0 ? 0.0f : response * response; }

WS_HOST_DEVICE float spatial_factor(const CrowParams& params, float energy) {
  if (!params.spatial_weights) return 1.0f;
  return energy == 0 ? 0.0f : 1.0f / sqrtf(sqrtf(energy));
}

WS_HOST_DEVICE float channel_weight(const CrowParams& params, float count, float all_counts) {
  if (!params.channel_weights) return 1.0f;
  return count == 0 ? 0.0f : logf(all_counts / count);
}

// One value of an image, added over its parts.
WS_HOST_DEVICE float sum_of_parts(const CrowProblem& problem, const float* values, int64_t image, int width,
                                  int index) {
  float sum = 0;
  for (int part = 0; part < problem.parts; ++part) sum += values[(image * problem.parts + part) * width + index];
  return sum;
}

}  // namespace ws
