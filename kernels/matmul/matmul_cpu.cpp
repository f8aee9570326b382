// A task owns one panel's columns of a block of rows. It packs the panel itself, which costs little beside so many
// rows.
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/matmul/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/matmul_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/turn-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kDepthBlock = 256;

struct MatmulWorkspace {
  float panel[kDepthBlock * kMaxPanelWidth];
  float sums[kMaxTileRows * kMaxPanelWidth];
  float widened_rows[kMaxTileRows * kDepthBlock];
};

struct MatmulTask {
  int64_t matrix;
  int first_row, rows, first_column, columns;
};

template <class T>
void pack_right(const MatmulProblem& problem, const MatmulTask& task, const T* right, int64_t first_depth, int depth,
                float* panel) {
  const int stride = round_up(task.columns, kLanes);
  if (problem.transposed) {
    if (stride != task.columns) std::fill_n(panel, depth * stride, 0.0f);
    return turn<T, float>({right + int64_t{task.first_column} * problem.depth + first_depth, problem.depth},
                          task.columns, depth, {panel, stride}, nullptr);
  }
  right += first_depth * problem.columns + task.first_column;
  for (int row = 0; row < depth; ++row, right += problem.columns, panel += stride) {
    for (int column = 0; column < stride; column += kLanes) {
      store(load(right + column, task.columns - column), panel + column);
    }
  }
}

template <class T>
RowBlock rows_as_floats(const T* left, int64_t stride, int rows, int depth, float* widened) {
  if constexpr (std::is_same_v<T, float>) return {left, stride};
  for (int row = 0; row < rows; ++row) convert(left + row * stride, widened + row * depth, depth);
  return {widened, depth};
}

template <class T>
void multiply_task(const MatmulProblem& problem, const MatmulTask& task, MatmulWorkspace& work) {
  const CopyOffsets starts = offsets_at(problem.batch, problem.batch.count, task.matrix);
  const T* left = static_cast<const T*>(problem.left) + starts.source + int64_t{task.first_row} * problem.depth;
  for (int first = 0; first < problem.depth; first += kDepthBlock) {
    const int depth = std::min(kDepthBlock, problem.depth - first);
    pack_right(problem, task, static_cast<const T*>(problem.right) + starts.target, first, depth, work.panel);
    cpu::multiply_panel({.left = rows_as_floats(left + first, problem.depth, task.rows, depth, work.widened_rows),
                         .rows = task.rows,
                         .panel = work.panel,
                         .columns = task.columns,
                         .words = depth,
                         .next_panel = work.panel,
                         .sums = work.sums,
                         .sums_stride = kMaxPanelWidth,
                         .resume = first > 0,
                         .epilogue = first + depth == problem.depth ? &problem.epilogue : nullptr,
                         .dtype = problem.dtype,
                         .first_row = task.matrix * problem.rows + task.first_row,
                         .first_column = task.first_column});
  }
}

void multiply_matrices(const Queue& queue, const MatmulProblem& problem) {
  constexpr int kProductsPerTouch = 16;
  const int width = cpu::panel_format().width, panels = ceil_div(problem.columns, width);
  const int block_rows = round_up(ceil_div(problem.rows, ceil_div(problem.rows, kMaxTileRows)), kRowGroup);
  const int64_t matrix_tasks = int64_t{panels} * ceil_div(problem.rows, block_rows);
  const int64_t touches =
      problem.matrices * problem.rows * problem.columns * ceil_div(std::min(problem.depth, 1 << 20), kProductsPerTouch);
  auto* workspaces = reinterpret_cast<MatmulWorkspace*>(queue.scratch.data());
  parallel_for(
      threads_worth(queue.device.workers, touches), problem.matrices * matrix_tasks, [&](int64_t index, int worker) {
        const int row = static_cast<int>(index % matrix_tasks / panels) * block_rows;
        const int column = static_cast<int>(index % panels) * width;
        const MatmulTask task{index / matrix_tasks, row, std::min(block_rows, problem.rows - row), column,
                              std::min(width, problem.columns - column)};
        with_float_type(problem.dtype, [&]<class T>(T) { multiply_task<T>(problem, task, workspaces[worker]); });
      });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(multiply_matrices);

size_t matmul_scratch_bytes(const Device& device) { return device.workers * sizeof(HWY_NAMESPACE::MatmulWorkspace); }

void matmul(const Queue& queue, const MatmulProblem& problem) {
  HWY_DYNAMIC_DISPATCH(multiply_matrices)(queue, problem);
}

}  // namespace ws::cpu
#endif
