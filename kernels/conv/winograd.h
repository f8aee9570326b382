// Winograd's F(4x4, 3x3) on the CPU: 36 multiplications for a tile of 16 outputs instead of 144. It works in f32
// whatever the storage type, because its transforms amplify rounding.
#pragma once

#include "kernels/conv/filter.h"

namespace ws::cpu {

bool winograd_suits(const Window& window, const Weights& weights);
// Whether it beats the direct product at this size: its weights are four times as large.
bool winograd_wins(const ConvProblem& problem);

Buffer pack_winograd(const Device& device, const Weights& weights);
size_t winograd_scratch_bytes(const Device& device, int channels);
void winograd_conv(const Queue& queue, const ConvProblem& problem, const float* weights);

}  // namespace ws::cpu
