// Lists the places of a tensor's elements that are not zero, in row-major order. It takes any type. NaN is not zero.
#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// The input is cut into at most this many parts. Each is counted first, and so knows where its places go.
inline constexpr int kMaxNonzeroParts = 2048;
inline constexpr size_t kNonzeroScratchBytes = kMaxNonzeroParts * sizeof(int64_t);

// `places` is i64 [the input's elements, its rank], of which the first `count` rows are written. `count` is i64 [1].
void nonzero(const Queue& queue, const ConstView& input, const View& places, const View& count);

struct NonzeroProblem {
  const void* input;
  int element_bytes;
  uint64_t magnitude_bits;  // All but the sign of a float.
  int rank, parts;
  int64_t sizes[Shape::kMaxRank];
  int64_t elements, part_elements;
  int64_t *part_counts, *places, *count;

  WS_HOST_DEVICE int64_t end_of(int64_t part) const { return lesser(elements, (part + 1) * part_elements); }

  WS_HOST_DEVICE void write_place(int64_t row, int64_t element) const {
    for (int axis = rank - 1; axis > 0; element /= sizes[axis--]) places[row * rank + axis] = element % sizes[axis];
    places[row * rank] = element;
  }
};

namespace cpu {
void nonzero(const Queue& queue, const NonzeroProblem& problem);
}

namespace cuda {
void nonzero(const Queue& queue, const NonzeroProblem& problem);
}

}  // namespace ws
