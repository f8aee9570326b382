// Bilinear samples over runs of channels, for the CPU kernels. Compiled once for each Highway target.
#if defined(WS_DEFORM_CORNERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_DEFORM_CORNERS_INL_H
#undef WS_DEFORM_CORNERS_INL_H
#else
#define WS_DEFORM_CORNERS_INL_H
#endif

#include "kernels/cpu/vector-inl.h"
#include "kernels/deform_conv/geometry.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

inline constexpr int kMaxRun = 1024;
// Outside corners point here: a zero weight on a real pixel would turn Inf into NaN.
template <class T>
alignas(64) inline constexpr T kOutside[kMaxRun] = {};

template <class T>
struct OffsetReader {
  bool f32;

  // Not HWY_INLINE: its callers in geometry.h have no target until they are inlined themselves.
  float operator()(const void* values, int64_t index) const {
    return f32 ? static_cast<const float*>(values)[index] : to_float(static_cast<const T*>(values)[index]);
  }
};

// Calls body(first, count), with a count that is a constant for all but the last vector.
template <class Body>
HWY_INLINE void for_each_vector(int count, const Body& body) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, kLanes);
  if (i < count) body(i, count - i);
}

// Calls body(number in the window, tap), without deform_tap's divisions.
template <class Body>
HWY_INLINE void for_each_tap(const Window& window, int offset_group, const Body& body) {
  for (int y = 0, tap = 0; y < window.y.size; ++y) {
    for (int x = 0; x < window.x.size; ++x, ++tap) {
      body(tap, DeformTap{y * window.y.dilation, x * window.x.dilation, offset_group * window.taps() + tap});
    }
  }
}

// Good for kMaxRun channels.
template <class T>
struct Corners {
  const T* pixels[4];
  float weights[4];
};

template <class T>
HWY_INLINE Corners<T> corners_of(const ConvProblem& conv, const BilinearSample& sample, int image, int channel) {
  const int64_t origin = element_offset(conv.in, image, sample.top, sample.left) + channel;
  Corners<T> corners;
#pragma GCC unroll 4
  for (int corner = 0; corner < 4; ++corner) {
    const int64_t offset = origin + element_offset(conv.in, 0, corner / 2, corner % 2);
    corners.pixels[corner] = sample.has(corner, conv.in) ? static_cast<const T*>(conv.input) + offset : kOutside<T>;
    corners.weights[corner] = sample.weight[corner];
  }
  return corners;
}

// Corners in registers, where no store can alias them.
template <class T>
struct Blender {
  HWY_INLINE explicit Blender(const Corners<T>& corners)
      : a(corners.pixels[0]),
        b(corners.pixels[1]),
        c(corners.pixels[2]),
        d(corners.pixels[3]),
        wa(splat(corners.weights[0])),
        wb(splat(corners.weights[1])),
        wc(splat(corners.weights[2])),
        wd(splat(corners.weights[3])) {}

  HWY_INLINE Floats at(int i, int count) const {
    const Floats upper = hn::MulAdd(load(b + i, count), wb, hn::Mul(load(a + i, count), wa));
    return hn::MulAdd(load(d + i, count), wd, hn::MulAdd(load(c + i, count), wc, upper));
  }

  const T *a, *b, *c, *d;
  Floats wa, wb, wc, wd;
};

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
