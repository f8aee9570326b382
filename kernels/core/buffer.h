#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "kernels/core/cuda_api.h"
#include "kernels/core/device.h"

namespace ws {

// Uninitialised memory on one device, aligned to 256 bytes.
class Buffer {
 public:
  static constexpr size_t kAlignment = 256;

  Buffer() = default;
  Buffer(const Device& device, size_t bytes);
  // A copy of host memory, complete on return.
  static Buffer upload(const Device& device, const void* source, size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  size_t size() const { return memory_ ? bytes_ : 0; }
  std::span<std::byte> span() const { return {data(), size()}; }

  template <class T>
  T* as() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  cuda::Handle memory_{nullptr, nullptr};
  size_t bytes_ = 0;
};

// A stream of our own on a GPU; null on the CPU.
cuda::Handle create_stream(const Device& device);

}  // namespace ws
