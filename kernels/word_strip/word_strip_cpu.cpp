// Bookkeeping of a few microseconds, so one thread does it. The sampling is the RoI operator's.
#include "kernels/word_strip/geometry.h"

namespace ws::cpu {

void plan_word_strip(const Queue&, const StripProblem& problem) {
  int words = 0, filled = 0;
  for (; words < problem.waiting(); ++words) {
    const int length = word_columns(problem.boxes[words]);
    if (filled + length >= problem.columns) break;
    problem.starts[words] = filled;
    problem.lengths[words] = length;
    filled += length + 1;
  }
  std::fill(problem.starts + words, problem.starts + problem.slots, filled);
  std::fill(problem.lengths + words, problem.lengths + problem.slots, 0);
  problem.taken[0] = words;
  problem.taken[1] = filled;
  for (int column = 0; column < problem.columns; ++column) store_column_roi(problem, column);
}

void clear_word_gaps(const Queue&, const GapProblem& problem) {
  for (int64_t slot = 0; slot < problem.slots; ++slot) {
    if (std::byte* gap = problem.gap(slot)) std::memset(gap, 0, problem.column_bytes);
  }
}

}  // namespace ws::cpu
