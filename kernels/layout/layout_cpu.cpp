#include "kernels/cpu/parallel.h"
#include "kernels/layout/layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/layout/layout_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/turn-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kTileSide = 64, kTileElements = kTileSide * kTileSide;

template <class Out>
HWY_INLINE void store_run(const float* values, int count, int32_t* overflow, Out* target) {
  for (int i = 0; i < count; i += kLanes) {
    store_result(load(values + i, count - i), Activation::identity, overflow, target + i, count - i);
  }
}

template <class In, class Out>
void transpose_block(const TransposeProblem& problem, const In* source, int rows, int columns, Out* target) {
  turn<In, Out>({source, problem.columns}, rows, columns, {target, problem.rows}, problem.overflow);
}

// All of a few rows, such as an image's colours. Its results are contiguous.
template <class In, class Out>
void transpose_flat(const TransposeProblem& problem, const In* source, int rows, int columns, Out* target) {
  if constexpr (std::is_same_v<Out, float>) {
    for (; rows == 3 && columns >= kLanes; columns -= kLanes, source += kLanes, target += 3 * kLanes) {
      hn::StoreInterleaved3(load(source), load(source + problem.columns), load(source + 2 * problem.columns), Tag(),
                            target);
    }
    if (rows == 1) return convert(source, target, columns);
  }
  HWY_ALIGN float widened[kTileElements], turned[kTileElements];
  for (int row = 0; row < rows; ++row) {
    convert(source + row * problem.columns, widened, columns);
    for (int column = 0; rows > 1 && column < columns; ++column) turned[column * rows + row] = widened[column];
  }
  store_run(rows > 1 ? turned : widened, rows * columns, problem.overflow, target);
}

void transpose_all(const TransposeProblem& problem, int threads) {
  const bool flat = problem.rows < 8;
  const int64_t tile_rows = std::min<int64_t>(problem.rows, kTileSide);
  const int64_t tile_columns = kTileElements / tile_rows / kLanes * kLanes;
  const int64_t down = ceil_div(problem.rows, tile_rows), across = ceil_div(problem.columns, tile_columns);
  // Tiles follow each other along the shorter side first, and a task takes enough of them for prefetching to start.
  const bool wide = across > down;
  with_float_type(problem.input_dtype, [&]<class In>(In) {
    with_float_type(problem.output_dtype, [&]<class Out>(Out) {
      parallel_ranges(threads, problem.batch * down * across, kTileElements / 4, [&](int64_t first, int64_t end) {
        for (int64_t tile = first; tile < end; ++tile) {
          const int64_t start = tile / (down * across) * problem.rows * problem.columns;
          const int64_t row = (wide ? tile : tile / across) % down * tile_rows;
          const int64_t column = (wide ? tile / down : tile) % across * tile_columns;
          (flat ? transpose_flat<In, Out>
                : transpose_block<In, Out>)(problem,
                                            static_cast<const In*>(problem.input) + start + row * problem.columns +
                                                column,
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
