#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ws {

// The steps, both included, during which a piece of the arena is in use.
struct Lifetime {
  int first, last;
};

struct MemoryPlan {
  std::vector<size_t> sizes, offsets;
  size_t total_bytes = 0;
};

// Places the largest piece first, each at the lowest aligned offset that is free for its whole lifetime.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, std::vector<size_t> sizes);

}  // namespace ws
