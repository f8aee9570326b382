// Moves reference tensors to a device and back, and compares them. The benchmarks use it too.
#pragma once

#include <string>
#include <vector>

#include "kernels/core/buffer.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "tests/reference/tensor.h"

namespace ws::testing {

using reference::Tensor;

inline constexpr DType kFloatTypes[] = {DType::f32, DType::f16, DType::bf16};

// Normal values, already rounded to `dtype`.
Tensor random_tensor(const Shape& shape, uint32_t seed, DType dtype = DType::f32, double deviation = 1);
Tensor rounded(Tensor tensor, DType dtype);

// The largest difference, over the largest expected magnitude. Infinite if the shapes differ or a value is not finite.
double relative_error(const Tensor& actual, const Tensor& expected);
// For a result that is stored once: one unit in the last place for the 16-bit types, and room for long sums in f32.
double tolerance(DType dtype);

// A queue, and the memory of the tensors that go through it.
class Rig {
 public:
  // With `misaligned`, every tensor starts one element past an aligned address.
  explicit Rig(const Device& device, bool misaligned = false);

  const Queue& queue() const { return queue_; }
  void reserve_scratch(size_t bytes);

  // An empty tensor gives a null view.
  View input(const Tensor& tensor, DType dtype = DType::f32);
  // Full of NaN.
  View output(DType dtype, const Shape& shape);
  // Waits for the queue. Fails if anything was written next to a tensor or the scratch.
  Tensor read(const ConstView& view);
  bool overflowed();

 private:
  struct Guarded {
    Buffer buffer;
    size_t first, bytes;
  };

  std::byte* allocate(const void* contents, size_t bytes, size_t shift);

  cuda::Handle stream_;
  std::vector<Guarded> allocations_;
  Queue queue_;
  bool misaligned_;
};

}  // namespace ws::testing
