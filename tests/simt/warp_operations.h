// The warp-wide instructions, as operations for simt::join_warp, each with the operands that a lane brings.
#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"

namespace simt {

// Every lane sees every lane's value: shuffles and votes are built on it.
struct ExchangeOperands {
  uint64_t value;
  uint64_t all[32];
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

void exchange(void* const* operands);
template <bool kTransposed>
void load_matrices(void* const* operands);
template <class T>
void mma(void* const* operands);

}  // namespace simt
