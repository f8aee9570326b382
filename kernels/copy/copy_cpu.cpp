#include "kernels/copy/copy.h"
#include "kernels/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/copy_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/turn-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// The two innermost loops.
struct Plane {
  CopyLoop rows, columns;
};

template <class T>
void copy_elements(const T* source, T* target, Plane plane) {
  if (plane.columns.size < 8 && plane.rows.size > plane.columns.size) std::swap(plane.rows, plane.columns);
  for (int64_t row = 0; row < plane.rows.size; ++row) {
    const T* from = source + row * plane.rows.source_step;
    T* to = target + row * plane.rows.target_step;
    for (int64_t i = 0; i < plane.columns.size; ++i) {
      std::memcpy(to + i * plane.columns.target_step, from + i * plane.columns.source_step, sizeof(T));
    }
  }
}

// Calls move(from, to, count) for each vector of each row.
template <class Move>
HWY_INLINE void move_vectors(const float* source, float* target, const Plane plane, const Move& move) {
  for (int64_t row = 0; row < plane.rows.size; ++row) {
    const float* from = source + row * plane.rows.source_step;
    float* to = target + row * plane.rows.target_step;
    for (int64_t i = 0; i < plane.columns.size; i += kLanes) {
      move(from + i * plane.columns.source_step, to + i,
           static_cast<int>(std::min<int64_t>(plane.columns.size - i, kLanes)));
    }
  }
}

// Four-byte elements in vectors, where the plane has a form that allows it. Moves leave every bit pattern as it is.
bool copy_words(const float* source, float* target, const Plane& plane) {
  const CopyLoop &rows = plane.rows, &columns = plane.columns;
  if (columns.target_step != 1) return false;
  if (columns.source_step == 1) {
    move_vectors(source, target, plane,
                 [](const float* from, float* to, int count) HWY_ATTR { store(load(from, count), to, count); });
  } else if (columns.source_step == 0) {
    move_vectors(source, target, plane,
                 [](const float* from, float* to, int count) HWY_ATTR { store(splat(*from), to, count); });
#if HWY_TARGET != HWY_SCALAR
  } else if (columns.source_step == 2) {  // Half of a channel shuffle.
    move_vectors(source, target, plane, [](const float* from, float* to, int count) HWY_ATTR {
      const int reach = 2 * count - 1;
      const Floats upper = reach > kLanes ? load(from + kLanes, reach - kLanes) : zeros();
      store(hn::ConcatEven(Tag(), upper, load(from, reach)), to, count);
    });
#endif
  } else if (rows.source_step == 1 && columns.size == 2 && rows.target_step == 2) {  // A shuffle of two groups.
    int64_t row = 0;
    for (; row + kLanes <= rows.size; row += kLanes) {
      hn::StoreInterleaved2(load(source + row), load(source + row + columns.source_step), Tag(), target + 2 * row);
    }
    copy_elements(source + row, target + 2 * row, {{rows.size - row, 1, 2}, columns});
  } else if (rows.source_step == 1 && std::min(rows.size, columns.size) >= kLanes / 4) {
    turn<float, float>({source, columns.source_step}, static_cast<int>(columns.size), static_cast<int>(rows.size),
                       {target, rows.target_step}, nullptr);
  } else {
    return false;
  }
  return true;
}

template <class T>
void copy_plane(const T* source, T* target, const Plane& plane) {
  if constexpr (sizeof(T) == sizeof(float)) {
    if (copy_words(reinterpret_cast<const float*>(source), reinterpret_cast<float*>(target), plane)) return;
  }
  if (plane.columns.source_step != 1 || plane.columns.target_step != 1) return copy_elements(source, target, plane);
  for (int64_t row = 0; row < plane.rows.size; ++row) {
    std::memcpy(target + row * plane.rows.target_step, source + row * plane.rows.source_step,
                plane.columns.size * sizeof(T));
  }
}

void copy_all(const CopyProblem& problem, int threads) {
  CopyLoops loops = problem.loops;
  if (loops.count == 1) loops = {{{1, 0, 0}, loops.at[0]}, 2};
  const int depth = loops.count - 2;
  // If the innermost loop strides through the source, the loop that does not goes next to it.
  const auto is_adjacent = [](const CopyLoop& loop) { return loop.source_step == 1; };
  CopyLoop* adjacent = std::find_if(loops.at, loops.at + depth, is_adjacent);
  const bool turns = std::abs(loops.at[depth + 1].source_step) > 2;
  if (turns) std::swap(*adjacent, loops.at[depth]);

  constexpr int64_t kTileElements = 1 << 13;
  const Plane whole{loops.at[depth], loops.at[depth + 1]};
  const int64_t width = std::min(whole.columns.size, turns ? kTileElements / 64 : kTileElements);
  const int64_t height = std::min(whole.rows.size, round_up(kTileElements / width, turns ? kLanes : 1));
  const int64_t down = ceil_div(whole.rows.size, height), across = ceil_div(whole.columns.size, width);
  const int64_t planes = problem.count / whole.rows.size / whole.columns.size;
  with_bits_type(problem.element_bytes, [&]<class T>(T) {
    const auto fill = static_cast<T>(problem.fill);
    const T* source = problem.source ? static_cast<const T*>(problem.source) : &fill;
    parallel_ranges(threads, planes * down * across, width * height, [&](int64_t first, int64_t end) {
      for (int64_t tile = first; tile < end; ++tile) {
        const bool is_whole = down * across == 1;
        const int64_t row = is_whole ? 0 : tile / across % down * height, column = is_whole ? 0 : tile % across * width;
        const CopyOffsets start = offsets_at(loops, depth, is_whole ? tile : tile / (down * across));
        Plane plane = whole;
        plane.rows.size = std::min(height, whole.rows.size - row);
        plane.columns.size = std::min(width, whole.columns.size - column);
        copy_plane(source + start.source + row * plane.rows.source_step + column * plane.columns.source_step,
                   static_cast<T*>(problem.target) + start.target + row * plane.rows.target_step +
                       column * plane.columns.target_step,
                   plane);
      }
    });
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(copy_all);

void copy_strided(const Queue& queue, const CopyProblem& problem) {
  HWY_DYNAMIC_DISPATCH(copy_all)(problem, queue.device.workers);
}

}  // namespace ws::cpu
#endif
