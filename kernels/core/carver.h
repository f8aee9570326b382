#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"

namespace ws {

// Cuts aligned arrays from scratch. Without memory it only counts, so one function both sizes and lays out a call.
class Carver {
 public:
  Carver() = default;
  explicit Carver(std::span<std::byte> memory) : memory_(memory.data()) {}

  template <class T>
  T* take(int64_t count) {
    std::byte* first = memory_ ? memory_ + used_ : nullptr;
    used_ += round_up(sizeof(T) * count, kScratchAlignment);
    return reinterpret_cast<T*>(first);
  }

  size_t used_bytes() const { return used_; }

 private:
  std::byte* memory_ = nullptr;
  size_t used_ = 0;
};

// The bytes that lay_out(carver) takes.
template <class LayOut>
size_t carved_bytes(const LayOut& lay_out) {
  Carver carver;
  lay_out(carver);
  return carver.used_bytes();
}

}  // namespace ws
