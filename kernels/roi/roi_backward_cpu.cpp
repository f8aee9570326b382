// For the planes' gradient a task owns some channels of one plane, and adds the RoIs to them in order. No sum is shared
// or depends on the number of threads. For the offsets' gradient a task is one RoI.
#include "kernels/cpu/parallel.h"
#include "kernels/roi/geometry.h"
#include "kernels/roi/workspace.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/roi/roi_backward_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/turn-inl.h"
#include "kernels/roi/stencil-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Some bins and channels of a result.
struct Slice {
  Rectangle bins;
  int first_channel, channels;
};

// Fills values[bin][channel - first_channel], for the slice's bins only.
template <class T>
void load_slice(const RoiProblem& problem, const void* result_gradient, int64_t roi, const Slice& slice,
                float* values) {
  const T* source = static_cast<const T*>(result_gradient) + roi * problem.roi_elements();
  const int64_t bins = problem.bins(), channels = slice.channels;
  const bool planar = problem.params.result_layout == Layout::channels_first;
  source += slice.first_channel * (planar ? bins : 1);
  if (planar && slice.bins.area() == bins) {
    return turn<T, float>({source, bins}, slice.channels, problem.bins(), {values, channels}, nullptr);
  }
  for (int row = slice.bins.top; row < slice.bins.bottom; ++row) {
    for (int column = slice.bins.left; column < slice.bins.right; ++column) {
      const int64_t bin = row * problem.params.width + column;
      if (planar) {
        for (int c = 0; c < channels; ++c) values[bin * channels + c] = to_float(source[c * bins + bin]);
      } else {
        convert(source + bin * problem.map.channels, values + bin * channels, slice.channels);
      }
    }
  }
}

HWY_NOINLINE HWY_FLATTEN void spread(const float* incoming, const Stencil& stencil, int channels, float* sums) {
  for_each_run<8>(channels, [&]<class Run>(Run run) {
    Floats values[Run::kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v) values[v] = load(incoming + run.start(v), run.lanes(v));
    for_each_tap(stencil, [&](int64_t pixel, float weight) {
#pragma GCC unroll 8
      for (int v = 0; v < Run::kVectors; ++v) {
        float* target = sums + pixel + run.start(v);
        store(hn::MulAdd(splat(weight), values[v], load(target, run.lanes(v))), target, run.lanes(v));
      }
    });
  });
}

// Finds the maxima again, which saves the forward pass from writing an index beside every result. A second walk then
// gives each gradient to the first pixel that equals its maximum; whole vectors are faster at that than a scatter.
template <class T>
HWY_FLATTEN void route_to_largest(const RoiProblem& problem, const Stencil& stencil, int64_t start, int channels,
                                  const float* incoming, float* gradient) {
  const T* plane = static_cast<const T*>(problem.planes) + start;
  for_each_run<8>(channels, [&]<class Run>(Run run) {
    Floats wanted[Run::kVectors], values[Run::kVectors];
    find_largest(plane, stencil, run, wanted);
    const Floats nothing = splat(NAN);  // Equals no pixel.
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v) {
      wanted[v] = hn::IfThenElse(hn::Gt(wanted[v], splat(-FLT_MAX)), wanted[v], nothing);
      values[v] = load(incoming + run.start(v), run.lanes(v));
    }
    for_each_tap(stencil, [&](int64_t pixel, float) {
#pragma GCC unroll 8
      for (int v = 0; v < Run::kVectors; ++v) {
        const auto wins = hn::Eq(load(plane + pixel + run.start(v), run.lanes(v)), wanted[v]);
        float* target = gradient + start + pixel + run.start(v);
        store(hn::Add(load(target, run.lanes(v)), hn::IfThenElseZero(wins, values[v])), target, run.lanes(v));
        wanted[v] = hn::IfThenElse(wins, nothing, wanted[v]);
      }
    });
  });
}

// What depends on the storage type, as pointers, so that the geometry is compiled once for all types.
struct TypedKernels {
  decltype(&load_slice<float>) load;
  decltype(&route_to_largest<float>) route;
};

void sum_slice(const RoiProblem& problem, const void* result_gradient, int64_t plane, const Slice& slice,
               const TypedKernels& kernels, const RoiWorkspace& workspace, float* gradient) {
  const MapSize& map = problem.map;
  float* owned = gradient + plane * problem.plane_elements() + slice.first_channel;
  if (slice.channels == map.channels) {
    std::fill_n(owned, problem.plane_elements(), 0.0f);
  } else {
    for (int64_t i = 0; i < problem.plane_elements(); i += map.channels) std::fill_n(owned + i, slice.channels, 0.0f);
  }

  const int64_t image = plane / problem.groups.count();
  const int class_channels = problem.class_channels(), end_channel = slice.first_channel + slice.channels;
  const ClassRange classes{slice.first_channel / class_channels, ceil_div(end_channel, class_channels)};
  for (int64_t roi = 0; roi < problem.roi_count; ++roi) {
    if (image_of(problem, roi) != image) continue;
    kernels.load(problem, result_gradient, roi, slice, workspace.values);
    for_each_stencil(problem, roi_frame(problem, roi), roi, slice.bins, classes, workspace,
                     [&](const Stencil& stencil) {
                       const int class_start = stencil.class_index * class_channels,
                                 first = std::max(class_start, slice.first_channel);
                       const int channels = std::min(class_start + class_channels, end_channel) - first;
                       const float* incoming =
                           workspace.values + int64_t{stencil.bin} * slice.channels + (first - slice.first_channel);
                       const int64_t start = stencil.start + (first - class_start);
                       if (is_max_pool(problem.params.op))
                         return kernels.route(problem, stencil, start, channels, incoming, gradient);
                       spread(incoming, stencil, channels, gradient + start);
                     });
  }
}

void sum_planes(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  constexpr int kLineFloats = 16;
  const TypedKernels kernels = with_float_type(problem.dtype, []<class T>(T) {
    return TypedKernels{load_slice<T>, route_to_largest<T>};
  });
  // Each slice works out the geometry again, so there are only as many as balance the threads.
  const int threads = queue.device.workers, channels = problem.map.channels;
  const int64_t planes = problem.plane_count(), wanted = planes >= 4 * threads ? 1 : threads;
  const int slice_channels = round_up(ceil_div(channels, wanted), kLineFloats),
            slices = ceil_div(channels, slice_channels);
  parallel_for(threads, planes * slices, [&](int64_t task, int worker) {
    const int64_t plane = task / slices;
    const int first = static_cast<int>(task % slices) * slice_channels;
    const Slice slice{bins_of_cell(problem.params, problem.groups, static_cast<int>(plane % problem.groups.count())),
                      first, std::min(slice_channels, channels - first)};
    sum_slice(problem, result_gradient, plane, slice, kernels, roi_workspace(queue, problem, worker), gradient);
  });
}

// The derivative of the bin's sum, weighted by `incoming`, by its position.
template <class T>
HWY_FLATTEN Point bin_slopes(const RoiProblem& problem, const RoiBin& bin, const float* incoming) {
  const T* plane = static_cast<const T*>(problem.planes) + bin.start;
  const int channels = problem.class_channels();
  Floats down = zeros(), across = zeros();
  for_each_sample(problem, bin, [&](const RoiSample& sample) {
    Floats products[4] = {zeros(), zeros(), zeros(), zeros()};
    for (int c = 0; c < channels; c += kLanes) {
      const Floats factors = load(incoming + c, channels - c);
#pragma GCC unroll 4
      for (int corner = 0; corner < 4; ++corner) {
        const T* pixel = plane + corner_start(problem.map, sample, corner);
        products[corner] = hn::MulAdd(factors, load(pixel + c, channels - c), products[corner]);
      }
    }
#pragma GCC unroll 4
    for (int corner = 0; corner < 4; ++corner) {
      down = hn::MulAdd(splat(sample.slopes(corner).y), products[corner], down);
      across = hn::MulAdd(splat(sample.slopes(corner).x), products[corner], across);
    }
  });
  return {sum_of(down), sum_of(across)};
}

void sum_offsets(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  const auto load_roi = with_float_type(problem.dtype, []<class T>(T) { return &load_slice<T>; });
  const auto slopes_of = with_float_type(problem.dtype, []<class T>(T) { return &bin_slopes<T>; });
  const RoiParams& params = problem.params;
  const int channels = problem.map.channels;
  parallel_for(queue.device.workers, problem.roi_count, [&](int64_t roi, int worker) {
    float* values = roi_workspace(queue, problem, worker).values;
    load_roi(problem, result_gradient, roi, {{0, params.height, 0, params.width}, 0, channels}, values);
    const RoiFrame frame = roi_frame(problem, roi);
    for (int part = 0; part < problem.parts.count(); ++part) {
      for (int class_index = 0; class_index < problem.classes; ++class_index) {
        const Point slopes = part_slopes(problem, frame, roi, part, class_index, [&](const RoiBin& bin, int64_t start) {
          return slopes_of(problem, bin, values + start);
        });
        const OffsetSlots slots = offset_slots(problem, roi, part, class_index);
        gradient[slots.y] = slopes.y;
        gradient[slots.x] = slopes.x;
      }
    }
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(sum_planes);
HWY_EXPORT(sum_offsets);

void roi_plane_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  HWY_DYNAMIC_DISPATCH(sum_planes)(queue, problem, result_gradient, gradient);
}

void roi_offset_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  HWY_DYNAMIC_DISPATCH(sum_offsets)(queue, problem, result_gradient, gradient);
}

}  // namespace ws::cpu
#endif
