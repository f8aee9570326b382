// A task is one RoI. Its bins are reduced in fp32 into the thread's workspace, and stored from there in the result's
// type and layout while they are still in cache.
#include "kernels/cpu/parallel.h"
#include "kernels/roi/geometry.h"
#include "kernels/roi/workspace.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/roi/roi_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/roi/stencil-inl.h"
#include "kernels/roi/turn-inl.h"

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

// Takes its kernel as a pointer, so that the geometry is compiled once for all types.
HWY_NOINLINE void reduce_stencils(const RoiProblem& problem, const RoiFrame& frame, int64_t roi,
                                  const RoiWorkspace& workspace, StencilKernel kernel) {
  const int64_t channels = problem.map.channels, class_channels = problem.class_channels();
  for_each_stencil(problem, frame, roi, {0, problem.params.height, 0, problem.params.width}, {0, problem.classes},
                   workspace, [&](const Stencil& stencil) {
                     kernel(problem, stencil,
                            workspace.values + stencil.bin * channels + stencil.class_index * class_channels);
                   });
}

template <class T>
void pool_roi(const Queue& queue, const RoiProblem& problem, const RoiResults& results, int64_t roi, int worker) {
  const RoiParams& params = problem.params;
  const RoiFrame frame = roi_frame(problem, roi);
  if (results.widths) results.widths[roi] = frame.x.bins;
  const int channels = problem.map.channels;
  const int64_t count = problem.roi_elements();
  T* result = static_cast<T*>(results.values) + roi * count;
  RoiWorkspace workspace = roi_workspace(queue, problem, worker);
  const bool in_place = std::is_same_v<T, float> && params.result_layout == Layout::channels_last;
  if (in_place) workspace.values = static_cast<float*>(results.values) + roi * count;

  if (is_max_align(params.op)) {
    for (int bin = 0; bin < problem.bins(); ++bin) {
      largest_sample<T>(problem, roi_bin(problem, frame, roi, bin / params.width, bin % params.width),
                        workspace.values + int64_t{bin} * channels);
    }
  } else {
    reduce_stencils(problem, frame, roi, workspace, reduce_stencil<T>);
  }

  if (params.result_layout == Layout::channels_first) {
    return turn<float, T>({workspace.values, channels}, problem.bins(), channels, {result, problem.bins()},
                          queue.overflow);
  }
  for (int64_t i = 0; !in_place && i < count; i += kLanes) {
    const int lanes = static_cast<int>(std::min<int64_t>(count - i, kLanes));
    store_result(load(workspace.values + i, lanes), Activation::identity, queue.overflow, result + i, lanes);
  }
}

void pool_rois(const Queue& queue, const RoiProblem& problem, const RoiResults& results) {
  // Neighbours in the result go to one thread, which then has their cache lines and fresh pages to itself.
  const int64_t run = std::clamp(problem.roi_count / (8 * queue.device.workers), 1, 64);
  with_float_type(problem.dtype, [&]<class T>(T) {
    parallel_for(queue.device.workers, ceil_div(problem.roi_count, run), [&](int64_t task, int worker) {
      for (int64_t roi = task * run; roi < std::min<int64_t>((task + 1) * run, problem.roi_count); ++roi) {
        pool_roi<T>(queue, problem, results, roi, worker);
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
