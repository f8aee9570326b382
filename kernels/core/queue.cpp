#include "kernels/core/queue.h"

#include <cstring>

#include "kernels/core/cuda_api.h"

namespace ws {

void require_scratch(const Queue& queue, size_t bytes) {
  if (bytes == 0) return;
  require(queue.scratch.size() >= bytes, "scratch has {} bytes, expected at least {}", queue.scratch.size(), bytes);
  require(reinterpret_cast<uintptr_t>(queue.scratch.data()) % kScratchAlignment == 0,
          "scratch is not aligned to {} bytes", kScratchAlignment);
}

void require_overflow_flag(const Queue& queue, DType result) {
  require(result != DType::f16 || queue.overflow || queue.overflow_to_infinity,
          "overflow is null, but f16 results need that flag");
}

void copy(const Queue& queue, void* target, const void* source, size_t bytes) {
  if (bytes == 0) return;
  if (queue.is_cuda()) return cuda::copy_rows(queue.stream, target, source, bytes, 1, bytes);
  std::memcpy(target, source, bytes);
}

void zero(const Queue& queue, void* target, size_t bytes) {
  if (bytes == 0) return;
  if (queue.is_cuda()) return cuda::zero(queue.stream, target, bytes);
  std::memset(target, 0, bytes);
}

void wait(const Queue& queue) {
  if (queue.is_cuda()) cuda::wait(queue.stream);
}

}  // namespace ws
