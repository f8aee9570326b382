// Transposes a matrix in registers. Compiled once for each Highway target.
#if defined(WS_CPU_TURN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_CPU_TURN_INL_H
#undef WS_CPU_TURN_INL_H
#else
#define WS_CPU_TURN_INL_H
#endif

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Each round sorts the lanes of pairs of rows into even and odd ones; log2(kLanes) rounds make a transposition.
HWY_INLINE void turn_square([[maybe_unused]] Floats (&rows)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Floats sorted[kLanes];
#pragma GCC unroll 8
    for (int pair = 0; pair < kLanes / 2; ++pair) {
      sorted[pair] = hn::ConcatEven(Tag(), rows[2 * pair + 1], rows[2 * pair]);
      sorted[kLanes / 2 + pair] = hn::ConcatOdd(Tag(), rows[2 * pair + 1], rows[2 * pair]);
    }
#pragma GCC unroll 16
    for (int row = 0; row < kLanes; ++row) rows[row] = sorted[row];
  }
#endif
}

template <class T>
struct Strided {
  T* data;
  int64_t stride;  // From one row to the next, in elements.
};

// target[column][row] = source[row][column]. `overflow` is needed for f16 targets only.
template <class In, class Out>
HWY_NOINLINE void turn(Strided<const In> source, int rows, int columns, Strided<Out> target, int32_t* overflow) {
  for (int top = 0; top < rows; top += kLanes) {
    for (int left = 0; left < columns; left += kLanes) {
      const In* from = source.data + top * source.stride + left;
      Out* to = target.data + left * target.stride + top;
      const int height = rows - top, width = columns - left;
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) square[i] = i < height ? load(from + i * source.stride, width) : zeros();
      turn_square(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if (i < width) store_result(square[i], Activation::identity, overflow, to + i * target.stride, height);
      }
    }
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
