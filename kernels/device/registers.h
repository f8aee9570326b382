#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"

namespace ws::cuda {

// 16 bytes in registers: the unit of every wide load, store and asynchronous copy.
struct Chunk {
  uint32_t word[4];
};

inline constexpr int kChunkBytes = 16;
inline constexpr int kWarpSize = 32;

template <class T>
inline constexpr int kChunkElements = kChunkBytes / sizeof(T);

}  // namespace ws::cuda
