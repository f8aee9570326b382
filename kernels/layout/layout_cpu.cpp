#include "kernels/cpu/parallel.h"
#include "kernels/layout/layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/layout/layout_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kTileSide = 64, kTileElements = kTileSide * kTileSide;

template <class Out>
HWY_INLINE void store_run(const float* values, int count, int32_t* overflow, Out* target) {
  for (int i = 0; i < count; i += kLanes) {
    store_result(load(values + i, count - i), Activation::identity, overflow, target + i, count - i);
  }
}

// Interleaving a tile's four quarters turns its index by two bits, so three rounds transpose 64 x 64 values.
HWY_INLINE void interleave_quarters(const float* source, float* target) {
  constexpr int kQuarter = kTileElements / 4;
  for (int i = 0; i < kQuarter; i += kLanes) {
    hn::StoreInterleaved4(load(source + i), load(source + kQuarter + i), load(source + 2 * kQuarter + i),
                          load(source + 3 * kQuarter + i), Tag(), target + 4 * i);
  }
}

// Up to 64 x 64. In a smaller tile the unused values move along with the others, and are never stored.
template <class In, class Out>
void transpose_square(const TransposeProblem& problem, const In* source, int rows, int columns, Out* target) {
  HWY_ALIGN float first[kTileElements], second[kTileElements];
  for (int row = 0; row < rows; ++row) convert(source + row * problem.columns, first + row * kTileSide, columns);
  interleave_quarters(first, second);
  interleave_quarters(second, first);
  interleave_quarters(first, second);
  for (int column = 0; column < columns; ++column)
    store_run(second + column * kTileSide, rows, problem.overflow, target + column * problem.rows);
}

// All of a few rows, such as an image's colours. Its results are contiguous.
template <class In, class Out>
void transpose_flat(const TransposeProblem& problem, const In* source, int rows, int columns, Out* target) {
  HWY_ALIGN float widened[kTileElements], turned[kTileElements];
  for (int row = 0; row < rows; ++row) {
    convert(source + row * problem.columns, widened, columns);
    for (int column = 0; rows > 1 && column < columns; ++column) turned[column * rows + row] = widened[column];
  }
  store_run(rows > 1 ? turned : widened, rows * columns, problem.overflow, target);
}

void transpose_all(const TransposeProblem& problem, int threads) {
  const bool flat = problem.rows <= kTileSide / 4;
  const int64_t tile_rows = flat ? problem.rows : kTileSide, tile_columns = kTileElements / tile_rows;
  const int64_t down = ceil_div(problem.rows, tile_rows), across = ceil_div(problem.columns, tile_columns);
  with_float_type(problem.input_dtype, [&]<class In>(In) {
    with_float_type(problem.output_dtype, [&]<class Out>(Out) {
      parallel_ranges(threads, problem.batch * down * across, kTileElements, [&](int64_t first, int64_t end) {
        for (int64_t tile = first; tile < end; ++tile) {
          const int64_t start = tile / (down * across) * problem.rows * problem.columns;
          const int64_t row = tile / across % down * tile_rows, column = tile % across * tile_columns;
          (flat ? transpose_flat<In, Out>
                : transpose_square<In, Out>)(problem,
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
