#include <cub/device/device_radix_sort.cuh>

#include "kernels/device/launch.cuh"
#include "kernels/device/sort.h"

namespace ws::cuda {

size_t sort_scratch_bytes(int64_t count) {
  size_t bytes = 0;
  cub::DoubleBuffer<uint64_t> keys;
  check(cub::DeviceRadixSort::SortKeys(nullptr, bytes, keys, static_cast<int>(count)), "size a sort");
  return bytes;
}

const uint64_t* sort_keys(const Queue& queue, const SortBuffers& buffers, int64_t count, int first_bit, int end_bit) {
  size_t bytes = buffers.scratch.size();
  cub::DoubleBuffer<uint64_t> keys(buffers.keys[0], buffers.keys[1]);
  check(cub::DeviceRadixSort::SortKeys(buffers.scratch.data(), bytes, keys, static_cast<int>(count), first_bit, end_bit,
                                       static_cast<cudaStream_t>(queue.stream)),
        "sort");
  return keys.Current();
}

}  // namespace ws::cuda
