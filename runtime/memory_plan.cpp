#include "runtime/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "kernels/core/arithmetic.h"
#include "kernels/core/buffer.h"

namespace ws {

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, std::vector<size_t> sizes) {
  for (size_t& size : sizes) size = round_up(size, Buffer::kAlignment);
  std::vector<size_t> order(sizes.size()), offsets(sizes.size()), placed;  // `placed` is kept in order of offset.
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
  size_t total = 0;
  for (const size_t piece : order) {
    size_t& offset = offsets[piece];
    for (const size_t other : placed) {
      if (lifetimes[other].last < lifetimes[piece].first || lifetimes[piece].last < lifetimes[other].first) continue;
      if (offset + sizes[piece] <= offsets[other]) break;
      offset = std::max(offset, offsets[other] + sizes[other]);
    }
    placed.insert(std::upper_bound(placed.begin(), placed.end(), piece,
                                   [&](size_t a, size_t b) { return offsets[a] < offsets[b]; }),
                  piece);
    total = std::max(total, offset + sizes[piece]);
  }
  return {std::move(sizes), std::move(offsets), total};
}

}  // namespace ws
