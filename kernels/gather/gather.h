// Reads or writes along one axis at places that a tensor gives. It moves bits, of any type. A negative index counts
// from the end. One out of range is an error on the CPU; on a GPU it reads as 0, and writes nothing.
#pragma once

#include "kernels/copy/strided.h"
#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

enum class Indexing {
  slices,   // Each index names a whole slice, and the indices' axes take the place of the indexed one.
  elements  // The indices have the shape of what is moved, which differs from the data's along the axis alone.
};

struct IndexedParams {
  Indexing indexing;
  int axis;
};

Shape gathered_shape(const IndexedParams& params, const Shape& data, const Shape& indices);
void gather(const Queue& queue, const IndexedParams& params, const ConstView& data, const ConstView& indices,
            const View& output);
// Overwrites part of `data`. Of updates to one place, the last wins on the CPU and any one on a GPU.
void scatter(const Queue& queue, const IndexedParams& params, const View& data, const ConstView& indices,
             const ConstView& updates);

// The picked side is [outer][picks][inner].
struct IndexedProblem {
  bool scatters, per_element;
  int element_bytes;
  void *data, *picked;
  const int64_t* indices;
  AxisSplit split;
  int64_t picks, count;

  // Where a picked element lies in the data, or -1.
  WS_HOST_DEVICE int64_t data_offset(int64_t element) const {
    const int64_t row = element / split.inner, index = indices[per_element ? element : row % picks];
    if (index < -split.size || index >= split.size) return -1;
    return (row / picks * split.size + (index < 0 ? index + split.size : index)) * split.inner + element % split.inner;
  }
};

namespace cpu {
void move_indexed(const Queue& queue, const IndexedProblem& problem);
}

namespace cuda {
void move_indexed(const Queue& queue, const IndexedProblem& problem);
}

}  // namespace ws
