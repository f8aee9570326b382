// The transposition between features and planes. It is most of a position-sensitive operator's time.
#include "kernels/cpu/parallel.h"
#include "kernels/roi/problem.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/roi/planes_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/roi/turn-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class In, class Out>
void turn_tiles(const TransposeProblem& problem, int threads) {
  constexpr int64_t kSide = 64, kTileElements = kSide * kSide;
  const int64_t tile_rows = std::min(problem.rows, kSide), tile_columns = round_up(kTileElements / tile_rows, kLanes);
  const int64_t down = ceil_div(problem.rows, tile_rows), across = ceil_div(problem.columns, tile_columns);
  // Tiles follow each other along the shorter side first, and a task takes enough of them for prefetching to start.
  const bool wide = across > down;
  parallel_ranges(threads, problem.batch * down * across, kTileElements / 4, [&](int64_t first, int64_t end) {
    for (int64_t tile = first; tile < end; ++tile) {
      const int64_t start = tile / (down * across) * problem.rows * problem.columns;
      const int64_t row = (wide ? tile : tile / across) % down * tile_rows;
      const int64_t column = (wide ? tile / down : tile) % across * tile_columns;
      turn<In, Out>({static_cast<const In*>(problem.input) + start + row * problem.columns + column, problem.columns},
                    static_cast<int>(std::min(tile_rows, problem.rows - row)),
                    static_cast<int>(std::min(tile_columns, problem.columns - column)),
                    {static_cast<Out*>(problem.output) + start + column * problem.rows + row, problem.rows},
                    problem.overflow);
    }
  });
}

void turn_all(const TransposeProblem& problem, int threads) {
  with_float_type(problem.output_dtype, [&]<class T>(T) {
    (problem.input_dtype == DType::f32 ? turn_tiles<float, T> : turn_tiles<T, T>)(problem, threads);
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(turn_all);

void turn_planes(const Queue& queue, const TransposeProblem& problem) {
  HWY_DYNAMIC_DISPATCH(turn_all)(problem, queue.device.workers);
}

}  // namespace ws::cpu
#endif
