// The library's use of CUB. The emulator has a stand-in for it.
#pragma once

#include <cstdint>

#include "kernels/core/queue.h"

namespace ws::cuda {

struct SortBuffers {
  uint64_t* keys[2];  // The input is in the first; either may hold the result.
  std::span<std::byte> scratch;
};

size_t sort_scratch_bytes(int64_t count);
// A stable ascending sort by bits [first_bit, end_bit). Returns where the sorted keys are.
const uint64_t* sort_keys(const Queue& queue, const SortBuffers& buffers, int64_t count, int first_bit, int end_bit);

}  // namespace ws::cuda
