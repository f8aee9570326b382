// All rows are ranked by one radix sort of 64-bit keys: row, then rank key, then index.
#include <bit>

#include "kernels/device/launch.cuh"
#include "kernels/device/sort.h"
#include "kernels/top_k/rank_key.h"
#include "kernels/top_k/top_k.h"

namespace ws::cuda {
namespace {

// A thread owns one score.
__global__ void make_keys(const TopKProblem problem, int index_bits, uint64_t* keys) {
  const int64_t at = thread_in_grid();
  if (at >= problem.rows * problem.count) return;
  const uint64_t row = at / problem.count, index = at % problem.count;
  keys[at] = (row << 32 | rank_key(problem.scores[at])) << index_bits | index;
}

// A thread owns one result.
__global__ void take_best(const TopKProblem problem, int index_bits, const uint64_t* keys) {
  const int64_t at = thread_in_grid();
  if (at >= problem.rows * problem.k) return;
  const int64_t row_start = at / problem.k * problem.count;
  const auto index = static_cast<int64_t>(keys[row_start + at % problem.k] & ((uint64_t{1} << index_bits) - 1));
  problem.indices[at] = index;
  problem.values[at] = problem.scores[row_start + index];
}

size_t key_bytes(int64_t count) { return round_up(sizeof(uint64_t) * count, 256); }
int bits_below(int64_t count) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1))); }

}  // namespace

size_t top_k_scratch_bytes(const Device&, int64_t rows, int64_t count, int64_t) {
  return 2 * key_bytes(rows * count) + sort_scratch_bytes(rows * count);
}

void top_k(const Queue& queue, const TopKProblem& problem) {
  const int64_t total = problem.rows * problem.count;
  const size_t bytes = key_bytes(total);
  const SortBuffers buffers{
      {reinterpret_cast<uint64_t*>(queue.scratch.data()), reinterpret_cast<uint64_t*>(queue.scratch.data() + bytes)},
      queue.scratch.subspan(2 * bytes)};
  // The keys start in index order and the sort is stable, so it can leave the index bits alone.
  const int index_bits = bits_below(problem.count);
  launch(queue, thread_per_item(total), make_keys, problem, index_bits, buffers.keys[0]);
  const uint64_t* sorted = sort_keys(queue, buffers, total, index_bits, index_bits + 32 + bits_below(problem.rows));
  launch(queue, thread_per_item(problem.rows * problem.k), take_best, problem, index_bits, sorted);
}

}  // namespace ws::cuda
