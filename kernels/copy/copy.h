// The one kernel behind transposing, slicing, padding, tiling and concatenating. It moves bits, of any type.
#pragma once

#include <optional>

#include "kernels/copy/strided.h"
#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"

namespace ws {

struct CopyLoop {
  int64_t size, source_step, target_step;
};

// Nested loops, the outermost first. Tiling needs two for each axis.
struct CopyLoops {
  CopyLoop at[2 * Shape::kMaxRank]{};
  int count = 0;

  void add(const CopyLoop& loop) { at[count++] = loop; }
  // The fewest loops, and at least one, that move the same elements, with the target's smallest step innermost.
  CopyLoops simplified() const;
  // Whether each element goes to the offset that it came from.
  bool keeps_order() const;
};

// Of two tensors of one shape.
CopyLoops loops_between(const Strided& source, const Strided& target);
// Of two tensors with as many elements, paired in row-major order. Empty if no nested loops can do that.
std::optional<CopyLoops> reshaping_loops(const Strided& source, const Strided& target);

// The elements that are read and those that are written must not overlap.
void copy_strided(const Queue& queue, DType dtype, const void* source, void* target, const CopyLoops& loops);
// The value is rounded to the type.
void fill_strided(const Queue& queue, DType dtype, double value, void* target, const Strided& region);
// Copies from host memory, which is free again on return. Unlike `copy`, it can be captured in a CUDA graph.
void put(const Queue& queue, void* target, const void* source, size_t bytes);

struct CopyProblem {
  const void* source;  // If it is null, every element gets the low bytes of `fill`.
  void* target;
  uint64_t fill;
  int element_bytes;
  int64_t count;
  CopyLoops loops;
};

struct CopyOffsets {
  int64_t source, target;
};

// Of the index-th turn of the first `depth` loops.
WS_HOST_DEVICE CopyOffsets offsets_at(const CopyLoops& loops, int depth, int64_t index) {
  CopyOffsets offsets{0, 0};
  for (int level = depth - 1; level >= 0; --level) {
    const int64_t rest = level == 0 ? 0 : index / loops.at[level].size, turn = index - rest * loops.at[level].size;
    offsets.source += turn * loops.at[level].source_step;
    offsets.target += turn * loops.at[level].target_step;
    index = rest;
  }
  return offsets;
}

// Calls `body` with an unsigned integer of that size.
template <class Body>
void with_bits_type(size_t element_bytes, Body&& body) {
  switch (element_bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

namespace cpu {
void copy_strided(const Queue& queue, const CopyProblem& problem);
}

namespace cuda {
void copy_strided(const Queue& queue, const CopyProblem& problem);
void put(const Queue& queue, void* target, const void* source, size_t bytes);
}  // namespace cuda

}  // namespace ws
