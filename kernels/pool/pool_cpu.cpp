#include "kernels/cpu/parallel.h"
#include "kernels/pool/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/pool_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// kVectors vectors of channels at once, so that the comparisons of one tap do not wait for each other.
template <class T, bool kMax, int kVectors>
HWY_INLINE void pool_channels(const T* input, const PoolWindow& window, int count, T* target) {
  Floats results[kVectors];
#pragma GCC unroll 4
  for (Floats& result : results) result = kMax && window.scale > 0 ? splat(-INFINITY) : zeros();
  for (int ky = window.ys.first; ky < window.ys.end; ++ky) {
    for (int kx = window.xs.first; kx < window.xs.end; ++kx) {
      const T* source = input + (window.origin + ky * window.line_step + kx * window.tap_step);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Floats values = load(source + v * kLanes, count);
        results[v] = kMax ? hn::IfThenElse(hn::Or(hn::Gt(values, results[v]), hn::IsNaN(values)), values, results[v])
                          : hn::Add(results[v], values);
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    store(kMax ? results[v] : hn::Mul(results[v], splat(window.scale)), target + v * kLanes, count);
  }
}

template <class T, bool kMax>
void pool_pixels_as(const PoolProblem& problem, int first, int end) {
  const int channels = problem.out.channels;
  const T* input = static_cast<const T*>(problem.input);
  Pixel pixel = pixel_at(first, problem.out);
  for (int64_t index = first; index < end; ++index, advance(pixel, problem.out)) {
    const PoolWindow window = pool_window(problem, pixel);
    T* target = static_cast<T*>(problem.output) + index * channels;
    int c = 0;
    for (; c + 4 * kLanes <= channels; c += 4 * kLanes)
      pool_channels<T, kMax, 4>(input + c, window, kLanes, target + c);
    for (; c < channels; c += kLanes) pool_channels<T, kMax, 1>(input + c, window, channels - c, target + c);
  }
}

void pool_pixels(const PoolProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    (problem.params.mode == PoolMode::max ? pool_pixels_as<T, true> : pool_pixels_as<T, false>)(problem,
                                                                                                static_cast<int>(first),
                                                                                                static_cast<int>(end));
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(pool_pixels);

void pool(const Queue& queue, const PoolProblem& problem) {
  parallel_ranges(queue.device.workers, pixel_count(problem.out), problem.out.channels,
                  [&](int64_t first, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(pool_pixels)
                    (problem, first, end);
                  });
}

}  // namespace ws::cpu
#endif
