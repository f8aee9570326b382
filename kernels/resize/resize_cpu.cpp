// A task owns some output lines, and goes down them one strip of columns at a time. Each input line is resized across
// once; an output line is then a blend of such lines, in whole vectors however few the channels.
#include "kernels/cpu/parallel.h"
#include "kernels/resize/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/resize_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

constexpr int kStripPixels = 256, kStripFloats = 2048;

// Whole pixels, or some channels of one.
struct Strip {
  int first_pixel, pixels, first_channel, channels;
};

// read(tap) weighted by the taps.
template <int kTaps, class Read>
HWY_INLINE Floats blend(const ResizeTaps<kTaps>& taps, const Read& read) {
  if constexpr (kTaps == 1) return read(0);
  Floats sum = hn::Mul(read(0), splat(taps.weight[0]));
#pragma GCC unroll 4
  for (int tap = 1; tap < kTaps; ++tap) sum = hn::MulAdd(read(tap), splat(taps.weight[tap]), sum);
  return sum;
}

// `target` has room for a vector more.
template <class T, int kTaps>
HWY_INLINE void resize_across(const T* line, int64_t pixel_step, const Strip strip, const ResizeTaps<kTaps>* columns,
                              float* target) {
  for (int x = 0; x < strip.pixels; ++x, target += strip.channels) {
    const ResizeTaps<kTaps> taps = columns[x];
    if (strip.channels == 1) {
      *target = 0;
      for (int tap = 0; tap < kTaps; ++tap) *target += to_float(line[taps.index[tap] * pixel_step]) * taps.weight[tap];
      continue;
    }
    for (int c = 0; c < strip.channels; c += kLanes) {
      const auto read = [&](int tap)
                            HWY_ATTR { return load(line + taps.index[tap] * pixel_step + c, strip.channels - c); };
      store(blend(taps, read), target + c);
    }
  }
}

template <class T, int kTaps>
void resize_strip(const ResizeProblem& problem, const Strip strip, int first_line, int end_line) {
  ResizeTaps<kTaps> columns[kStripPixels];
  for (int x = 0; x < strip.pixels; ++x) {
    columns[x] = resize_taps<kTaps>(problem.params, problem.x, strip.first_pixel + x);
  }
  HWY_ALIGN float resized[kTaps][kStripFloats + kLanes];
  int held[kTaps];  // The input line in each, counted through the batch.
  std::fill_n(held, kTaps, -1);
  const MapSize in = problem.in, out = problem.out;
  const int count = strip.pixels * strip.channels;
  for (int line = first_line; line < end_line; ++line) {
    const ResizeTaps<kTaps> taps = resize_taps<kTaps>(problem.params, problem.y, line % out.height);
    const float* sources[kTaps];
    for (int tap = 0; tap < kTaps; ++tap) {
      const int source = line / out.height * in.height + taps.index[tap], slot = source % kTaps;
      sources[tap] = resized[slot];
      if (held[slot] == source) continue;
      held[slot] = source;
      resize_across(static_cast<const T*>(problem.input) + element_offset(in, 0, source, 0) + strip.first_channel,
                    in.channels, strip, columns, resized[slot]);
    }
    T* target = static_cast<T*>(problem.output) + element_offset(out, 0, line, strip.first_pixel) + strip.first_channel;
    for (int i = 0; i < count; i += kLanes) {
      const Floats values = blend(taps, [&](int tap) HWY_ATTR { return load(sources[tap] + i); });
      if constexpr (kTaps == 4) {
        store_result(values, Activation::identity, problem.overflow, target + i, count - i);
      } else {
        store(values, target + i, count - i);
      }
    }
  }
}

void resize_lines(const ResizeProblem& problem, int first_line, int end_line) {
  const MapSize& out = problem.out;
  const int pixels = std::clamp(kStripFloats / out.channels, 1, kStripPixels);
  for (int x = 0; x < out.width; x += pixels) {
    for (int c = 0; c < out.channels; c += kStripFloats) {
      const Strip strip{x, std::min(pixels, out.width - x), c, std::min(kStripFloats, out.channels - c)};
      with_float_type(problem.dtype, [&]<class T>(T) {
        with_taps(problem.params.interpolation,
                  [&](auto taps) { resize_strip<T, decltype(taps)::value>(problem, strip, first_line, end_line); });
      });
    }
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(resize_lines);

void resize(const Queue& queue, const ResizeProblem& problem) {
  constexpr int kTaskLines = 64;  // Enough to repay the columns' taps, and the input lines that two tasks both need.
  const int64_t lines = int64_t{problem.out.batch} * problem.out.height;
  const int threads = threads_worth(queue.device.workers, pixel_count(problem.out) * problem.out.channels);
  const int64_t tasks = std::min(lines, round_up(ceil_div(lines, kTaskLines), threads));
  parallel_for(threads, tasks, [&](int64_t task, int) {
    HWY_DYNAMIC_DISPATCH(resize_lines)
    (problem, static_cast<int>(lines * task / tasks), static_cast<int>(lines * (task + 1) / tasks));
  });
}

}  // namespace ws::cpu
#endif
