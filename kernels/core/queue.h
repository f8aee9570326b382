#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/core/device.h"
#include "kernels/core/dtype.h"

namespace ws {

// Where a kernel call runs, and what it may use. A call neither allocates nor waits; on the CPU it has finished when
// it returns. The caller makes the device current (DeviceScope).
struct Queue {
  Device device;
  void* stream = nullptr;
  std::span<std::byte> scratch;  // At least the operator's *_scratch_bytes. That size never falls as an input grows.
  int32_t* overflow = nullptr;   // Set to 1 when an f16 result is out of range; the result is then saturated.
  bool overflow_to_infinity = false;  // Allows `overflow` to be null; such a result is then infinite.

  bool is_cuda() const { return device.is_cuda(); }
};

inline constexpr size_t kScratchAlignment = 64;

void require_scratch(const Queue& queue, size_t bytes);
// An f16 result needs somewhere to report an overflow.
void require_overflow_flag(const Queue& queue, DType result);

// Either side of a copy may be host memory; keep it alive until wait().
void copy(const Queue& queue, void* target, const void* source, size_t bytes);
void zero(const Queue& queue, void* target, size_t bytes);
void wait(const Queue& queue);

}  // namespace ws
