// A task is one RoI. Its bins are reduced in fp32 into the thread's workspace, and stored from there in the result's
// type and layout while they are still in cache.
//
// The position-sensitive operators read each pixel only a few times, so moving planes between cores would be most of
// their time. There a task is a band of planes, which it makes itself and pools for every RoI; the RoIs are stored
// after.
#include "kernels/cpu/parallel.h"
#include "kernels/roi/geometry.h"
#include "kernels/roi/workspace.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/roi/roi_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/turn-inl.h"
#include "kernels/roi/stencil-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE HWY_FLATTEN void weigh_pixels(const T* plane, const Stencil& stencil, int channels, float* target) {
  for_each_run<8>(channels, [&]<class Run>(Run run) {
    Floats sums[Run::kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v) {
      sums[v] = stencil.continues ? load(target + run.start(v), run.lanes(v)) : zeros();
    }
    for_each_tap(stencil, [&](int64_t pixel, float weight) {
#pragma GCC unroll 8
      for (int v = 0; v < Run::kVectors; ++v) {
        sums[v] = hn::MulAdd(splat(weight), load(plane + pixel + run.start(v), run.lanes(v)), sums[v]);
      }
    });
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v) store(sums[v], target + run.start(v), run.lanes(v));
  });
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void largest_pixel(const T* plane, const Stencil& stencil, int channels, float* target) {
  if (stencil.rows.empty() || stencil.columns.empty()) return std::fill(target, target + channels, 0.0f);
  for_each_run<8>(channels, [&]<class Run>(Run run) {
    Floats best[Run::kVectors];
    find_largest(plane, stencil, run, best);
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v) store(best[v], target + run.start(v), run.lanes(v));
  });
}

template <class T>
HWY_FLATTEN void largest_sample(const RoiProblem& problem, const RoiBin& bin, float* target) {
  const int channels = problem.map.channels;
  const T* plane = static_cast<const T*>(problem.planes) + bin.start;
  const bool by_corner = problem.params.op == RoiOp::align_max_corner;
  std::fill_n(target, channels, -FLT_MAX);
  const bool missed = for_each_sample(problem, bin, [&](const RoiSample& sample) {
    for (int c = 0; c < channels; c += kLanes) {
      Floats best = load(target + c, channels - c), sum = zeros();
#pragma GCC unroll 4
      for (int corner = 0; corner < 4; ++corner) {
        const Floats term = hn::Mul(splat(sample.weight(corner)),
                                    load(plane + corner_start(problem.map, sample, corner) + c, channels - c));
        sum = hn::Add(sum, term);
        if (by_corner) best = larger_of(best, term);
      }
      store(by_corner ? best : larger_of(best, sum), target + c, channels - c);
    }
  });
  for (int c = 0; missed && c < channels; ++c) target[c] = std::max(target[c], 0.0f);
}

using StencilKernel = void (*)(const RoiProblem& problem, const Stencil& stencil, float* target);

template <class T>
void reduce_stencil(const RoiProblem& problem, const Stencil& stencil, float* target) {
  (is_max_pool(problem.params.op) ? largest_pixel<T>
                                  : weigh_pixels<T>)(static_cast<const T*>(problem.planes) + stencil.start, stencil,
                                                     problem.class_channels(), target);
}

// Where one RoI's fp32 values lie.
using BinRows = Strided<float>;

// Takes its kernel as a pointer, so that the geometry is compiled once for all types. The problem's planes start at
// element `skipped` of the batch's.
HWY_NOINLINE void reduce_stencils(const RoiProblem& problem, int64_t skipped, int64_t roi, const Rectangle& bins,
                                  const RoiWorkspace& workspace, StencilKernel kernel, BinRows values) {
  const int64_t class_channels = problem.class_channels();
  for_each_stencil(problem, roi_frame(problem, roi), roi, bins, {0, problem.classes}, workspace, [&](Stencil stencil) {
    stencil.start -= skipped;
    kernel(problem, stencil, values.data + stencil.bin * values.stride + stencil.class_index * class_channels);
  });
}

template <class T>
void store_roi(const Queue& queue, const RoiProblem& problem, BinRows values, T* result) {
  const int channels = problem.map.channels, bins = problem.bins();
  if (problem.params.result_layout == Layout::channels_first) {
    return turn<float, T>({values.data, values.stride}, bins, channels, {result, bins}, queue.overflow);
  }
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int c = 0; c < channels; c += kLanes) {
      store_result(load(values.data + bin * values.stride + c, channels - c), Activation::identity, queue.overflow,
                   result + bin * channels + c, channels - c);
    }
  }
}

template <class T>
void pool_roi(const Queue& queue, const RoiProblem& problem, int64_t roi, int worker, T* result) {
  const RoiParams& params = problem.params;
  const RoiWorkspace workspace = roi_workspace(queue, problem, worker);
  const bool in_place = std::is_same_v<T, float> && params.result_layout == Layout::channels_last;
  const BinRows values{in_place ? reinterpret_cast<float*>(result) : workspace.values, problem.map.channels};
  if (is_max_align(params.op)) {
    const RoiFrame frame = roi_frame(problem, roi);
    for (int bin = 0; bin < problem.bins(); ++bin) {
      largest_sample<T>(problem, roi_bin(problem, frame, roi, bin / params.width, bin % params.width),
                        values.data + bin * values.stride);
    }
  } else {
    reduce_stencils(problem, 0, roi, {0, params.height, 0, params.width}, workspace, reduce_stencil<T>, values);
  }
  if (!in_place) store_roi(queue, problem, values, result);
}

// Makes `count` of an image's planes from its features.
template <class T>
void make_planes(const Queue& queue, const RoiProblem& problem, const T* image, int first, int count, T* planes) {
  const int64_t elements = problem.plane_elements(), groups = problem.groups.count();
  const int pixels = problem.map.height * problem.map.width, channels = problem.map.channels;
  if (problem.params.feature_layout == Layout::channels_first) {
    for (int64_t group = 0; group < count; ++group) {
      turn<T, T>({image + (first + group) * pixels, groups * pixels}, channels, pixels,
                 {planes + group * elements, channels}, queue.overflow);
    }
    return;
  }
  for (int64_t row = 0; row < elements; row += Shape::kMaxSize) {
    turn<T, T>({image + row * groups + first, groups}, static_cast<int>(std::min(elements - row, Shape::kMaxSize)),
               count, {planes + row, elements}, queue.overflow);
  }
}

template <class T>
void pool_bands(const Queue& queue, const RoiProblem& problem, const Bands& bands) {
  const int across = problem.groups.across;
  const int64_t image_elements = problem.plane_elements() * problem.groups.count();
  parallel_for(bands.threads, bands.count, [&](int64_t band, int worker) {
    const int64_t line = band / bands.per_line, image = line / problem.groups.down;
    const int left = static_cast<int>(band % bands.per_line) * bands.groups,
              count = std::min(bands.groups, across - left);
    const int first = static_cast<int>(line % problem.groups.down) * across + left;
    T* planes = reinterpret_cast<T*>(bands.planes + worker * bands.plane_bytes);
    make_planes(queue, problem, static_cast<const T*>(problem.planes) + image * image_elements, first, count, planes);
    RoiProblem own = problem;
    own.planes = planes;
    Rectangle bins = bins_of_cell(problem.params, problem.groups, first);
    bins.right = bins_of_cell(problem.params, problem.groups, first + count - 1).right;
    const RoiWorkspace workspace = roi_workspace(queue, problem, worker);
    for (int64_t roi = 0; roi < problem.roi_count; ++roi) {
      if (image_of(problem, roi) != image) continue;
      reduce_stencils(own, image * image_elements + first * problem.plane_elements(), roi, bins, workspace,
                      reduce_stencil<T>, {bands.values + roi * problem.map.channels, bands.bin_stride});
    }
  });
}

void pool_rois(const Queue& queue, const RoiProblem& problem, const RoiResults& results) {
  // Neighbours in the result go to one thread, which then has their cache lines and fresh pages to itself.
  const int64_t run = std::clamp(problem.roi_count / (8 * queue.device.workers), 1, 64);
  const bool banded = pools_in_bands(problem);
  const Bands bands = banded ? roi_bands(queue, problem) : Bands{};
  with_float_type(problem.dtype, [&]<class T>(T) {
    if (banded) pool_bands<T>(queue, problem, bands);
    parallel_for(queue.device.workers, ceil_div(int64_t{problem.roi_count}, run), [&](int64_t task, int worker) {
      for (int64_t roi = task * run; roi < std::min<int64_t>((task + 1) * run, problem.roi_count); ++roi) {
        T* result = static_cast<T*>(results.values) + roi * problem.roi_elements();
        if (results.widths) results.widths[roi] = roi_frame(problem, roi).x.bins;
        if (image_of(problem, roi) < 0) {
          std::fill_n(result, problem.roi_elements(), T{});
        } else if (banded) {
          store_roi(queue, problem, {bands.values + roi * problem.map.channels, bands.bin_stride}, result);
        } else {
          pool_roi(queue, problem, roi, worker, result);
        }
      }
    });
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(pool_rois);

void roi_forward(const Queue& queue, const RoiProblem& problem, const RoiResults& results) {
  HWY_DYNAMIC_DISPATCH(pool_rois)(queue, problem, results);
}

}  // namespace ws::cpu
#endif
