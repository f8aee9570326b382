#include "kernels/cpu/parallel.h"
#include "kernels/layout/layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/layout/layout_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kTileElements = 4096;

template <class Out>
HWY_INLINE void store_run(const float* values, int count, int32_t* overflow, Out* target) {
  for (int i = 0; i < count; i += kLanes) {
    store_result(load(values + i, count - i), Activation::identity, overflow, target + i, count - i);
  }
}

// Rows are widened and results stored as whole vectors; only the turn itself, within L1, moves single values.
template <class In, class Out>
void transpose_tile(const TransposeProblem& problem, const In* source, int rows, int columns, Out* target) {
  float widened[kTileElements], turned[kTileElements];
  for (int row = 0; row < rows; ++row) convert(source + row * problem.columns, widened + row * columns, columns);
  if (problem.rows == 1) return store_run(widened, columns, problem.overflow, target);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) turned[column * rows + row] = widened[row * columns + column];
  }
  if (rows == problem.rows) return store_run(turned, rows * columns, problem.overflow, target);
  for (int column = 0; column < columns; ++column) {
    store_run(turned + column * rows, rows, problem.overflow, target + column * problem.rows);
  }
}

void transpose_all(const TransposeProblem& problem, int threads) {
  const int64_t tile_rows = std::min<int64_t>(problem.rows, 64), tile_columns = kTileElements / tile_rows;
  const int64_t down = ceil_div(problem.rows, tile_rows), across = ceil_div(problem.columns, tile_columns);
  with_float_type(problem.input_dtype, [&]<class In>(In) {
    with_float_type(problem.output_dtype, [&]<class Out>(Out) {
      parallel_ranges(threads, problem.batch * down * across, kTileElements, [&](int64_t first, int64_t end) {
        for (int64_t tile = first; tile < end; ++tile) {
          const int64_t start = tile / (down * across) * problem.rows * problem.columns;
          const int64_t row = tile / across % down * tile_rows, column = tile % across * tile_columns;
          transpose_tile(problem, static_cast<const In*>(problem.input) + start + row * problem.columns + column,
                         static_cast<int>(std::min(tile_rows, problem.rows - row)),
                         static_cast<int>(std::min(tile_columns, problem.columns - column)),
                         static_cast<Out*>(problem.output) + start + column * problem.rows + row);
        }
      });
    });
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(transpose_all);

void transpose(const Queue& queue, const TransposeProblem& problem) {
  HWY_DYNAMIC_DISPATCH(transpose_all)(problem, queue.device.workers);
}

}  // namespace ws::cpu
#endif
