// Text is sparse: most cells cost one comparison, and the rest is polygon arithmetic, which threads share.
#include "kernels/cpu/parallel.h"
#include "kernels/word_boxes/geometry.h"

namespace ws::cpu {

void collect_text_cells(const Queue& queue, const WordBoxProblem& problem) {
  const auto for_each_row = [&](const auto& visit) {
    parallel_ranges(queue.device.workers, problem.height, problem.cell(1, 0), [&](int64_t first, int64_t end) {
      for (int64_t y = first; y < end; ++y) visit(static_cast<int>(y));
    });
  };
  for_each_row([&](int y) {
    int count = 0;
    for (int x = 0; x < problem.width; ++x) count += problem.is_text(y, x);
    problem.row_counts[y] = count;
  });
  int cells = problem.row_starts[0] = 0;
  for (int y = 0; y < problem.height; ++y) {
    cells += problem.row_counts[y];
    problem.row_starts[y + 1] = std::min(cells, problem.capacity);
  }
  problem.counts[1] = cells - problem.row_starts[problem.height];
  for_each_row([&](int y) {
    for (int x = 0, place = problem.row_starts[y]; place < problem.row_starts[y + 1]; ++x) {
      if (problem.is_text(y, x)) store_cell(problem, y, x, place++);
    }
  });
}

void elect_word_boxes(const Queue& queue, const WordBoxProblem& problem) {
  parallel_for(queue.device.workers, problem.counts[0], [&](int64_t word, int) {
    const Quad kept = quad_at({problem.kept_quads, DType::f32}, word);
    problem.boxes[word] = elected_box(kept, cast_votes(problem, kept, 0, 1));
  });
}

}  // namespace ws::cpu
