// The backward steps that visit samples: the gradients of input, offsets and mask.
#include "kernels/cpu/parallel.h"
#include "kernels/deform_conv/steps.h"
#include "kernels/layout/layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deform_conv/sample_gradients_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/deform_conv/corners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// A range of channels, which lies in pieces in a row of columns.
class ChannelRuns {
 public:
  ChannelRuns(const Bundles& bundles, int first, int end)
      : first_(first),
        end_(end),
        width_(bundles.channels),
        depth_(bundles.depth()),
        column_(first / width_ * depth_ + first % width_),
        room_(width_ - first % width_) {}

  // Calls body(channel, column, count).
  template <class Body>
  HWY_INLINE void visit(int tap, const Body& body) const {
    for (int channel = first_, column = column_ + tap * width_, room = room_; channel < end_;) {
      const int run = std::min({room, end_ - channel, kMaxRun});
      body(channel, column, run);
      channel += run, column += run, room -= run;
      if (room == 0) room = width_, column += depth_ - width_;
    }
  }

 private:
  int first_, end_, width_, depth_, column_, room_;
};

// Of a sample's top left corner, counted through the chunk's images.
HWY_INLINE int64_t corner_pixel(const BackwardProblem& problem, int image, const BilinearSample& sample) {
  const MapSize& in = problem.deform.conv.in;
  return (int64_t{image - problem.chunk.first_image} * in.height + sample.top) * in.width + sample.left;
}

// A task owns the input pixels [first, end), and adds to them in the order of the rows.
template <class T>
HWY_FLATTEN void scatter_as(const BackwardProblem& shared_problem, int64_t first, int64_t end) {
  const BackwardProblem problem = shared_problem;  // A copy, which the stores below cannot alias.
  const DeformProblem& deform = problem.deform;
  const MapSize& in = deform.conv.in;
  const int shared = in.channels / deform.offset_groups;
  HWY_ALIGN float discarded[kMaxRun] = {};
  for (int group = 0; group < deform.offset_groups; ++group) {
    const ChannelRuns runs(problem.bundles, group * shared, (group + 1) * shared);
    Pixel pixel = pixel_at(problem.chunk.first_row, deform.conv.out);
    for (int row = 0; row < problem.chunk.rows; ++row, advance(pixel, deform.conv.out)) {
      const T* columns = static_cast<const T*>(problem.columns) + int64_t{row} * problem.row_columns();
      for_each_tap(deform.conv.window, group, [&](int tap_number, const DeformTap& tap) HWY_ATTR {
        const BilinearSample sample =
            deformed_sample(deform, problem.chunk.first_row + row, pixel, tap, OffsetReader<T>{deform.f32_offsets});
        const int64_t origin = corner_pixel(problem, pixel.image, sample);
        if (sample.misses() || origin >= end || origin + in.width + 1 < first) return;
        runs.visit(tap_number, [&](int channel, int column, int run) HWY_ATTR {
          float* targets[4];
          Floats weights[4];
#pragma GCC unroll 4
          for (int corner = 0; corner < 4; ++corner) {
            const int64_t at = origin + int64_t{corner / 2} * in.width + corner % 2;
            const bool owned = at >= first && at < end && sample.has(corner, in);
            targets[corner] = owned ? problem.input_sums + at * in.channels + channel : discarded;
            weights[corner] = splat(sample.weight[corner]);
          }
          for_each_vector(run, [&](int i, int count) HWY_ATTR {
            const Floats gradient = load(columns + column + i, count);
            Floats sums[4];
#pragma GCC unroll 4
            for (int corner = 0; corner < 4; ++corner) {
              sums[corner] = hn::MulAdd(gradient, weights[corner], load(targets[corner] + i, count));
            }
#pragma GCC unroll 4
            for (int corner = 0; corner < 4; ++corner) store(sums[corner], targets[corner] + i, count);
          });
        });
      });
    }
  }
}

// Tasks get about equal work: their borders are quantiles of some of the samples. The sums do not depend on them.
template <class T>
void scatter_all(const BackwardProblem& problem, int threads) {
  constexpr int kProbes = 512;
  const DeformProblem& deform = problem.deform;
  const RowChunk& chunk = problem.chunk;
  int64_t probes[kProbes];
  int found = 0;
  for (int i = 0; i < kProbes; ++i) {
    const int row = chunk.first_row + static_cast<int>(int64_t{chunk.rows} * i / kProbes);
    const Pixel pixel = pixel_at(row, deform.conv.out);
    const int taps = deform.conv.window.taps();
    const DeformTap tap = deform_tap(deform.conv.window, i % taps, i / taps % deform.offset_groups);
    const BilinearSample sample = deformed_sample(deform, row, pixel, tap, OffsetReader<T>{deform.f32_offsets});
    if (!sample.misses()) probes[found++] = corner_pixel(problem, pixel.image, sample) + deform.conv.in.width / 2;
  }
  std::sort(probes, probes + found);
  const int tasks = std::clamp(found, 1, threads);
  parallel_for(threads, tasks, [&](int64_t task, int) {
    scatter_as<T>(problem, task == 0 ? 0 : probes[found * task / tasks],
                  task + 1 == tasks ? INT64_MAX : probes[found * (task + 1) / tasks]);
  });
}

void scatter_columns(const BackwardProblem& problem, int threads) {
  with_float_type(problem.deform.conv.product.dtype, [&]<class T>(T) { scatter_all<T>(problem, threads); });
}

template <class T>
HWY_INLINE void store_slope(float value, const DeformProblem& deform, int32_t* overflow, void* tensor, int64_t index) {
  if (deform.f32_offsets) {
    static_cast<float*>(tensor)[index] = value;
  } else {
    store_result(splat(value), Activation::identity, overflow, static_cast<T*>(tensor) + index, 1);
  }
}

template <class T, bool kSlopes>
HWY_FLATTEN void resample_as(const BackwardProblem& shared_problem, int32_t* overflow, int first, int end) {
  const BackwardProblem problem = shared_problem;
  const DeformProblem& deform = problem.deform;
  const ConvProblem& conv = deform.conv;
  const int shared = conv.in.channels / deform.offset_groups;
  for (int group = 0; group < deform.offset_groups; ++group) {
    const ChannelRuns runs(problem.bundles, group * shared, (group + 1) * shared);
    Pixel pixel = pixel_at(problem.chunk.first_row + first, conv.out);
    for (int local = first; local < end; ++local, advance(pixel, conv.out)) {
      const int row = problem.chunk.first_row + local;
      T* columns = static_cast<T*>(problem.columns) + int64_t{local} * problem.row_columns();
      for_each_tap(conv.window, group, [&](int tap_number, const DeformTap& tap) HWY_ATTR {
        const SlopedSample sample(deformed_position(deform, row, pixel, tap, OffsetReader<T>{deform.f32_offsets}),
                                  conv.in);
        const Floats mask = splat(sample.mask);
        Floats a = zeros(), b = zeros(), c = zeros(), d = zeros();
        runs.visit(tap_number, [&](int channel, int column, int run) HWY_ATTR {
          const Blender<T> blender(corners_of<T>(conv, sample.unmasked, pixel.image, channel));
          for_each_vector(run, [&](int i, int count) HWY_ATTR {
            if constexpr (kSlopes) {
              const Floats gradient = load(columns + column + i, count);
              a = hn::MulAdd(load(blender.a + i, count), gradient, a);
              b = hn::MulAdd(load(blender.b + i, count), gradient, b);
              c = hn::MulAdd(load(blender.c + i, count), gradient, c);
              d = hn::MulAdd(load(blender.d + i, count), gradient, d);
            }
            if (problem.keep_samples) store(hn::Mul(blender.at(i, count), mask), columns + column + i, count);
          });
        });
        if constexpr (kSlopes) {
          const DeformedPosition slope = sample.gradient({sum_of(a), sum_of(b), sum_of(c), sum_of(d)});
          const int64_t index = int64_t{row} * deform.offset_groups * conv.window.taps() + tap.index;
          if (problem.offsets_gradient) {
            store_slope<T>(slope.y, deform, overflow, problem.offsets_gradient, 2 * index);
            store_slope<T>(slope.x, deform, overflow, problem.offsets_gradient, 2 * index + 1);
          }
          if (problem.mask_gradient) store_slope<T>(slope.mask, deform, overflow, problem.mask_gradient, index);
        }
      });
    }
  }
}

void resample_rows(const BackwardProblem& problem, int32_t* overflow, int first, int end) {
  with_float_type(problem.deform.conv.product.dtype, [&]<class T>(T) {
    if (problem.offsets_gradient || problem.mask_gradient) return resample_as<T, true>(problem, overflow, first, end);
    resample_as<T, false>(problem, overflow, first, end);
  });
}

template <class T>
void scale_as(const BackwardProblem& problem, const float* weights, int32_t* overflow, int64_t first, int64_t end) {
  const int channels = problem.bundles.channels, taps = problem.bundles.taps;
  T* target = static_cast<T*>(problem.columns) + first * problem.row_columns();
  for (int64_t row = first; row < end; ++row) {
    const T* gradient = static_cast<const T*>(problem.output_gradient) + row * channels;
    for (int64_t tap = 0; tap < taps; ++tap, target += channels) {
      for_each_vector(channels, [&](int i, int count) HWY_ATTR {
        store_result(hn::Mul(load(gradient + i, count), load(weights + tap * channels + i, count)),
                     Activation::identity, overflow, target + i, count);
      });
    }
  }
}

void scale_rows(const BackwardProblem& problem, const float* weights, int32_t* overflow, int64_t first, int64_t end) {
  with_float_type(problem.deform.conv.product.dtype,
                  [&]<class T>(T) { scale_as<T>(problem, weights, overflow, first, end); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(scatter_columns);
HWY_EXPORT(resample_rows);
HWY_EXPORT(scale_rows);

void scale_columns(const Queue& queue, const BackwardProblem& problem, const float* weights) {
  parallel_ranges(queue.device.workers, problem.chunk.rows, problem.row_columns(), [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(scale_rows)(problem, weights, queue.overflow, first, end);
  });
}

void add_input_gradient(const Queue& queue, const BackwardProblem& problem) {
  const int threads = queue.device.workers;
  const int64_t count = element_offset(problem.deform.conv.in, problem.chunk.images, 0, 0);
  if (problem.chunk.opens) {
    parallel_ranges(threads, count, 1, [&](int64_t first, int64_t end) {
      std::fill(problem.input_sums + first, problem.input_sums + end, 0.0f);
    });
  }
  HWY_DYNAMIC_DISPATCH(scatter_columns)(problem, threads);
  const DType dtype = problem.deform.conv.product.dtype;
  if (problem.chunk.closes && dtype != DType::f32) {
    transpose(queue, {DType::f32, dtype, problem.input_sums, problem.input_gradient, queue.overflow, 1, 1, count});
  }
}

void resample(const Queue& queue, const BackwardProblem& problem) {
  parallel_ranges(queue.device.workers, problem.chunk.rows, problem.row_columns(), [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(resample_rows)(problem, queue.overflow, static_cast<int>(first), static_cast<int>(end));
  });
}

}  // namespace ws::cpu
#endif
