#include "kernels/cpu/parallel.h"
#include "kernels/grid_sample/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/grid_sample/grid_sample_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T, int kTaps>
void sample_points_as(const GridSampleProblem& problem, int64_t first, int64_t end) {
  const int channels = problem.in.channels;
  for (int64_t index = first; index < end; ++index) {
    const GridPoint<kTaps> point(problem, static_cast<int>(index));
    T* target = static_cast<T*>(problem.output) + index * channels;
    for (int c = 0; c < channels; c += kLanes) {
      const T* input = static_cast<const T*>(problem.input) + c;
      Floats sums = zeros();
#pragma GCC unroll 4
      for (int tap = 0; tap < kTaps * kTaps; ++tap) {
        if (!point.reads(tap)) continue;
        sums = hn::MulAdd(load(input + point.start(tap), channels - c), splat(point.weight(tap)), sums);
      }
      store_result(sums, Activation::identity, problem.overflow, target + c, channels - c);
    }
  }
}

void sample_points(const GridSampleProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    with_tap_count(problem.params.filter, [&](auto taps) { sample_points_as<T, taps()>(problem, first, end); });
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(sample_points);

void grid_sample(const Queue& queue, const GridSampleProblem& problem) {
  constexpr int64_t kGeometryElements = 64;  // Finding a point's taps takes as long as touching so many.
  const int64_t elements = kGeometryElements + problem.in.channels;
  parallel_ranges(queue.device.workers, problem.points, elements, [&](int64_t first, int64_t end) {
    const auto sample = HWY_DYNAMIC_DISPATCH(sample_points);
    sample(problem, first, end);
  });
}

}  // namespace ws::cpu
#endif
