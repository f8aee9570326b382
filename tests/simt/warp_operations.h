// The warp-wide instructions, as operations for simt::join_warp, each with the operands that a lane brings.
#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"

namespace simt {

struct ShuffleOperands {
  float value;
  int lane_mask;
  float result;
};

struct LoadMatricesOperands {
  const void* row;
  uint32_t* result;
};

struct MmaOperands {
  float* sums;
  const uint32_t* left;
  uint32_t right[2];
};

void shuffle_xor(void* const* operands);
void load_matrices(void* const* operands);
template <class T>
void mma(void* const* operands);

}  // namespace simt
