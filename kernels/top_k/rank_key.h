#pragma once

#include <cstring>

#include "kernels/core/arithmetic.h"

namespace ws {

// An integer that is smaller for a better score. Both zeros get the same key, and NaN the largest.
WS_HOST_DEVICE uint32_t rank_key(float score) {
  uint32_t bits;
  memcpy(&bits, &score, sizeof(bits));
  if ((bits & 0x7fffffffu) > 0x7f800000u) return 0xffffffffu;
  return bits > 0x80000000u ? bits : ~bits & 0x7fffffffu;
}

}  // namespace ws
