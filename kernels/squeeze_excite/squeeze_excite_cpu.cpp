// Both passes cut the pixels into the same parts, so the second finds them in its thread's cache.
#include "kernels/cpu/parallel.h"
#include "kernels/squeeze_excite/squeeze_excite.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/squeeze_excite/squeeze_excite_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Pixels that are read together. They make few enough streams for the prefetcher.
constexpr int kRun = 8;

// sums = scale * the sum of the rows.
template <class T>
void sum_rows(const T* rows, int count, int64_t channels, float scale, float* sums) {
  std::fill_n(sums, channels, 0.0f);
  for (int first = 0; first < count; first += kRun, rows += kRun * channels) {
    for (int c = 0; c < channels; c += kLanes) {
      const int lanes = static_cast<int>(channels) - c;
      Floats sum = zeros();
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i) {
        if (first + i < count) sum = hn::Add(sum, load(rows + i * channels + c, lanes));
      }
      store(hn::MulAdd(sum, splat(scale), load(sums + c, lanes)), sums + c, lanes);
    }
  }
}

void sum_part(const SqueezeExciteProblem& problem, int64_t first, int pixels, float* sums) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    sum_rows(static_cast<const T*>(problem.input) + first * problem.channels, pixels, problem.channels, 1, sums);
  });
}

void average_parts(const SqueezeExciteProblem& problem, int parts) {
  for (int64_t image = 0; image < problem.batch; ++image) {
    sum_rows(problem.part_sums + image * parts * problem.channels, parts, problem.channels,
             1.0f / static_cast<float>(problem.pixels), problem.means + image * problem.channels);
  }
}

template <class T>
void gate_rows(const SqueezeExciteProblem problem, int64_t first, int count) {
  const int64_t channels = problem.channels;
  const float* gates = problem.gates + first / problem.pixels * channels;
  for (int done = 0; done < count; done += kRun) {
    for (int c = 0; c < channels; c += kLanes) {
      const int lanes = problem.channels - c;
      const int64_t start = (first + done) * channels + c;
      const Floats factor = hn::MulAdd(load(gates + c, lanes), splat(problem.scale), splat(problem.shift));
      // All loads come first: in place, one that overlaps a masked store would wait for it.
      Floats values[kRun];
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i) {
        values[i] =
            done + i < count ? load(static_cast<const T*>(problem.input) + start + i * channels, lanes) : zeros();
      }
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i) {
        if (done + i >= count) break;
        store_result(hn::Mul(values[i], factor), Activation::identity, problem.overflow,
                     static_cast<T*>(problem.output) + start + i * channels, lanes);
      }
    }
  }
}

void gate_part(const SqueezeExciteProblem& problem, int64_t first, int pixels) {
  with_float_type(problem.dtype, [&]<class T>(T) { gate_rows<T>(problem, first, pixels); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(sum_part);
HWY_EXPORT(average_parts);
HWY_EXPORT(gate_part);

// Calls body(part, first pixel, pixels), both counted through the batch, and returns the parts of one image.
template <class Body>
int for_each_part(const Queue& queue, const SqueezeExciteProblem& problem, const Body& body) {
  const int64_t pixels = problem.pixels;
  const int threads = threads_worth(queue.device.workers, problem.batch * pixels * problem.channels);
  const int64_t parts =
      std::min<int64_t>(problem.max_parts, ceil_div(pixels, range_length(threads, pixels, problem.channels)));
  parallel_for(threads, problem.batch * parts, [&](int64_t part, int) {
    const int64_t first = pixels * part / parts;
    body(part, first, static_cast<int>(pixels * (part + 1) / parts - first));
  });
  return static_cast<int>(parts);
}

}  // namespace

void channel_means(const Queue& queue, const SqueezeExciteProblem& problem) {
  const int parts = for_each_part(queue, problem, [&](int64_t part, int64_t first, int pixels) {
    HWY_DYNAMIC_DISPATCH(sum_part)(problem, first, pixels, problem.part_sums + part * problem.channels);
  });
  HWY_DYNAMIC_DISPATCH(average_parts)(problem, parts);
}

void gate_channels(const Queue& queue, const SqueezeExciteProblem& problem) {
  for_each_part(queue, problem, [&](int64_t, int64_t first, int pixels) {
    HWY_DYNAMIC_DISPATCH(gate_part)(problem, first, pixels);
  });
}

}  // namespace ws::cpu
#endif
