#include "runtime/late_memory.h"

#include "kernels/core/error.h"

namespace ws {

size_t LateMemory::bytes() const {
  size_t total = 0;
  for (const Loan& loan : loans_) total += loan.buffer.size();
  return total;
}

void LateMemory::begin_run() {
  for (Loan& loan : loans_) loan.last_step = -1;
}

std::byte* LateMemory::take(const Device& device, size_t bytes, int step, int last_step, size_t budget) {
  bytes = std::max(bytes, Buffer::kAlignment);
  // The smallest free buffer that is large enough, or else the largest, which then grows.
  const auto unfitness = [&](const Loan& loan) {
    const size_t size = loan.buffer.size();
    return std::pair(size < bytes, size < bytes ? bytes - size : size - bytes);
  };
  Loan* best = nullptr;
  for (Loan& loan : loans_) {
    if (loan.last_step < step && (!best || unfitness(loan) < unfitness(*best))) best = &loan;
  }
  if (!best) best = &loans_.emplace_back();
  if (best->buffer.size() < bytes) {
    best->buffer = {};
    const size_t left = budget - std::min(budget, this->bytes());
    if (bytes > left)
      fail(ErrorCode::out_of_memory, "its results need {} bytes, and the memory limit leaves {}", bytes, left);
    best->buffer = Buffer(device, bytes);
  }
  best->last_step = last_step;
  return best->buffer.data();
}

}  // namespace ws
