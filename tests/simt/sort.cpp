// The host stand-in for CUB's radix sort.
#include "kernels/device/sort.h"

#include <algorithm>

#include "kernels/device/launch.cuh"

namespace ws::cuda {

size_t sort_scratch_bytes(int64_t count) { return 256 + count / 8; }

const uint64_t* sort_keys(const Queue& queue, const SortBuffers& buffers, int64_t count, int first_bit, int end_bit) {
  require(buffers.scratch.size() >= sort_scratch_bytes(count) && end_bit <= 64, "sort_keys was misused");
  const auto digits = [=](uint64_t key) { return key << (64 - end_bit) >> (64 - end_bit + first_bit); };
  const auto sort = [=] {
    std::copy_n(buffers.keys[0], count, buffers.keys[1]);
    std::stable_sort(buffers.keys[1], buffers.keys[1] + count,
                     [&](uint64_t a, uint64_t b) { return digits(a) < digits(b); });
    std::fill_n(buffers.keys[0], count, UINT64_MAX);
  };
  check(simt::enqueue(static_cast<cudaStream_t>(queue.stream), sort), "sort");
  return buffers.keys[1];
}

}  // namespace ws::cuda
