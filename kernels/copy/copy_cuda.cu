#include <cstring>

#include "kernels/copy/copy.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {
namespace {

// A thread owns one element. Neighbouring threads write neighbouring places.
template <class T>
__global__ void copy_elements(const __grid_constant__ CopyProblem problem) {
  if (thread_in_grid() >= problem.count) return;
  const CopyOffsets offsets = offsets_at(problem.loops, problem.loops.count, thread_in_grid());
  T* target = static_cast<T*>(problem.target) + offsets.target;
  const T* source = static_cast<const T*>(problem.source);
  if constexpr (std::is_same_v<T, Chunk>) {
    store_chunk(target, load_chunk(source + offsets.source));
  } else {
    *target = source ? source[offsets.source] : static_cast<T>(problem.fill);
  }
}

// The same copy with elements of 16 bytes, if its runs and addresses allow that.
std::optional<CopyProblem> in_chunks(CopyProblem problem) {
  const int per_chunk = kChunkBytes / problem.element_bytes;
  CopyLoop& run = problem.loops.at[problem.loops.count - 1];
  if (!problem.source || !chunk_aligned({problem.source, problem.target}) || run.source_step != 1 ||
      run.target_step != 1 || run.size % per_chunk != 0) {
    return {};
  }
  for (CopyLoop& loop : std::span(problem.loops.at, problem.loops.count - 1)) {
    if (loop.source_step % per_chunk != 0 || loop.target_step % per_chunk != 0) return {};
    loop = {loop.size, loop.source_step / per_chunk, loop.target_step / per_chunk};
  }
  run.size /= per_chunk;
  problem.count /= per_chunk;
  return problem;
}

// Bytes that travel among a kernel's parameters, of which there may be 4 KB.
struct Parcel {
  uint8_t bytes[4000];
};

// A thread owns one byte.
__global__ void unpack(const __grid_constant__ Parcel parcel, int size, uint8_t* target) {
  if (thread_in_grid() < size) target[thread_in_grid()] = parcel.bytes[thread_in_grid()];
}

}  // namespace

void copy_strided(const Queue& queue, const CopyProblem& problem) {
  if (const auto wide = in_chunks(problem)) {
    return launch(queue, thread_per_item(wide->count), copy_elements<Chunk>, *wide);
  }
  with_bits_type(problem.element_bytes,
                 [&]<class T>(T) { launch(queue, thread_per_item(problem.count), copy_elements<T>, problem); });
}

void put(const Queue& queue, void* target, const void* source, size_t bytes) {
  Parcel parcel{};
  for (size_t done = 0; done < bytes; done += sizeof(parcel)) {
    const auto size = static_cast<int>(std::min(sizeof(parcel), bytes - done));
    std::memcpy(parcel.bytes, static_cast<const uint8_t*>(source) + done, size);
    launch(queue, thread_per_item(size), unpack, parcel, size, static_cast<uint8_t*>(target) + done);
  }
}

}  // namespace ws::cuda
