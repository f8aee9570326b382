// A vector is a run of pixels between the same two columns of cells.
#include "kernels/cpu/parallel.h"
#include "kernels/label_map/label_map.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/label_map/label_map_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

void label_row(const LabelProblem& problem, int64_t row) {
  const AxisTaps rows = problem.rows_of(row);
  for (int x = 0, count = 0; x < problem.width; x += count) {
    const int column = static_cast<int>(problem.position_x(x));
    float lanes[kLanes] = {};
    for (count = 0; count < std::min(kLanes, problem.width - x); ++count) {
      lanes[count] = problem.position_x(x + count) - static_cast<float>(column);
      if (lanes[count] >= 1) break;
    }
    const Floats fractions = load(lanes);
    Floats best = splat(-INFINITY), labels = zeros();
    for (int label = 0; label < problem.in.channels; ++label) {
      const ScoreLine line = problem.line(rows, column, label);
      const Floats scores = hn::MulAdd(fractions, splat(line.rise), splat(line.start));
      const auto wins = hn::Gt(scores, best);
      best = hn::IfThenElse(wins, scores, best);
      labels = hn::IfThenElse(wins, splat(static_cast<float>(label)), labels);
    }
    store(labels, lanes);
    for (int i = 0; i < count; ++i) problem.labels[row * problem.width + x + i] = static_cast<uint8_t>(lanes[i]);
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(label_row);

void label_map(const Queue& queue, const LabelProblem& problem) {
  parallel_ranges(queue.device.workers, int64_t{problem.in.batch} * problem.height,
                  int64_t{problem.width} * problem.in.channels, [&](int64_t first, int64_t end) {
                    for (int64_t row = first; row < end; ++row) HWY_DYNAMIC_DISPATCH(label_row)(problem, row);
                  });
}

}  // namespace ws::cpu
#endif
