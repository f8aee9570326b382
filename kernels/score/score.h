// Dot products of a few queries with every row of a database, which is read where it lies. It is bound by memory, so
// it does not use the tile engine. Sums are fp32, and equal rows get equal scores.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// f32 [queries, width] and [rows, width] of any float type, to f32 [queries, rows].
void score(const Queue& queue, const ConstView& queries, const ConstView& database, const View& scores);

struct ScoreProblem {
  DType dtype;
  const float* queries;
  const void* database;
  float* scores;
  int64_t query_count, rows;
  int width;
};

namespace cpu {
void score(const Queue& queue, const ScoreProblem& problem);
}

namespace cuda {
void score(const Queue& queue, const ScoreProblem& problem);
}

}  // namespace ws
