// The k highest scores of each row, best first. Ties go to the lower index, and NaN ranks below everything.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

size_t top_k_scratch_bytes(const Device& device, const Shape& scores, int64_t k);
// f32 [rows, count] to f32 and i64 [rows, k], with k <= count and at most 2^30 scores in all.
void top_k(const Queue& queue, const ConstView& scores, const View& values, const View& indices);

struct TopKProblem {
  const float* scores;
  float* values;
  int64_t* indices;
  int64_t rows, count, k;
};

namespace cpu {
size_t top_k_scratch_bytes(const Device& device, int64_t rows, int64_t count, int64_t k);
void top_k(const Queue& queue, const TopKProblem& problem);
}  // namespace cpu

namespace cuda {
size_t top_k_scratch_bytes(const Device& device, int64_t rows, int64_t count, int64_t k);
void top_k(const Queue& queue, const TopKProblem& problem);
}  // namespace cuda

}  // namespace ws
