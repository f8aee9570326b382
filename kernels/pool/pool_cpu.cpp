#include "kernels/cpu/fetch.h"
#include "kernels/cpu/parallel.h"
#include "kernels/pool/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/pool_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

HWY_INLINE Floats larger_or_nan(Floats best, Floats values) {
  // x86 gives the second operand if either is NaN.
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
    return hn::IfThenElse(hn::IsNaN(values), values, hn::Max(values, best));
  return hn::IfThenElse(hn::Or(hn::Gt(values, best), hn::IsNaN(values)), values, best);
}

// kPixels neighbours at once, so that the taps of one do not wait for each other. They have the same taps inside.
template <class T, bool kMax, int kPixels>
HWY_INLINE void pool_neighbours(const T* input, const PoolWindow window, int64_t pixel_step, int channels, T* target) {
  for (int channel = 0; channel < channels; channel += kLanes) {
    const FirstLanes lanes(channels - channel);
    Floats results[kPixels];
#pragma GCC unroll 4
    for (Floats& result : results) result = kMax && window.scale > 0 ? splat(-INFINITY) : zeros();
    for (int ky = window.ys.first; ky < window.ys.end; ++ky) {
      for (int kx = window.xs.first; kx < window.xs.end; ++kx) {
        const T* source = input + (window.origin + ky * window.line_step + kx * window.tap_step + channel);
#pragma GCC unroll 4
        for (int i = 0; i < kPixels; ++i) {
          const Floats values = lanes.read(source + i * pixel_step);
          results[i] = kMax ? larger_or_nan(results[i], values) : hn::Add(results[i], values);
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i) {
      lanes.write(kMax ? results[i] : hn::Mul(results[i], splat(window.scale)),
                  target + int64_t{i} * channels + channel);
    }
  }
}

template <class T, bool kMax>
void pool_pixels_as(const PoolProblem problem, int first, int end) {
  constexpr int kRun = 4;
  const WindowAxis axis = problem.params.window.x;
  const int channels = problem.out.channels;
  const int64_t pixel_step = int64_t{axis.stride} * channels;
  const T* input = static_cast<const T*>(problem.input);
  constexpr int64_t kBytes = sizeof(T);
  const bool fetch = worth_fetching(pixel_count(problem.in) * channels * kBytes);
  Pixel pixel = pixel_at(first, problem.out);
  for (int64_t index = first; index < end; ++index, advance(pixel, problem.out)) {
    PoolWindow window = pool_window(problem, pixel);
    const auto target = [&] { return static_cast<T*>(problem.output) + index * channels; };
    const auto has_run = [&] {
      return index + kRun <= end && axis.origin(pixel.x + kRun - 1) + axis.reach() <= problem.in.width;
    };
    if (axis.origin(pixel.x) < 0 || !has_run()) {
      pool_neighbours<T, kMax, 1>(input, window, pixel_step, channels, target());
      continue;
    }
    for (; has_run(); index += kRun, pixel.x += kRun, window.origin += kRun * pixel_step) {
      if (fetch) {
        for (int y = std::max(window.ys.first, window.ys.end - problem.params.window.y.stride); y < window.ys.end;
             ++y) {
          fetch_ahead(input + window.origin + y * window.line_step, kRun * pixel_step * kBytes);
        }
        fetch_ahead(target(), kRun * kBytes * channels);
      }
      pool_neighbours<T, kMax, kRun>(input, window, pixel_step, channels, target());
    }
    --index, --pixel.x;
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
  parallel_ranges(queue.device.workers, pixel_count(problem.out),
                  int64_t{problem.out.channels} * ceil_div(problem.params.window.taps(), 3),
                  [&](int64_t first, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(pool_pixels)
                    (problem, first, end);
                  });
}

}  // namespace ws::cpu
#endif
