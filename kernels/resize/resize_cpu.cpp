#include "kernels/cpu/parallel.h"
#include "kernels/resize/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/resize_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T>
void resize_pixels_as(const ResizeProblem& problem, int first, int end) {
  const int channels = problem.out.channels;
  const T* input = static_cast<const T*>(problem.input);
  Pixel pixel = pixel_at(first, problem.out);
  for (int64_t index = first; index < end; ++index, advance(pixel, problem.out)) {
    const ResizeCorners corners = resize_corners(problem, pixel);
    T* target = static_cast<T*>(problem.output) + index * channels;
    if (problem.mode == ResizeMode::nearest) {
      std::copy_n(input + corners.offset[0], channels, target);
      continue;
    }
    for (int c = 0; c < channels; c += kLanes) {
      Floats sum = zeros();
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        sum = hn::MulAdd(load(input + corners.offset[i] + c, channels - c), splat(corners.weight[i]), sum);
      }
      store(sum, target + c, channels - c);
    }
  }
}

void resize_pixels(const ResizeProblem& problem, int64_t first, int64_t end) {
  with_float_type(problem.dtype,
                  [&]<class T>(T) { resize_pixels_as<T>(problem, static_cast<int>(first), static_cast<int>(end)); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(resize_pixels);

void resize(const Queue& queue, const ResizeProblem& problem) {
  parallel_ranges(queue.device.workers, pixel_count(problem.out), problem.out.channels,
                  [&](int64_t first, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(resize_pixels)
                    (problem, first, end);
                  });
}

}  // namespace ws::cpu
#endif
