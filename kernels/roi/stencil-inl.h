// A bin's mean as a weighted sum of pixels, for both passes on the CPU. Compiled once for each Highway target.
#if defined(WS_ROI_STENCIL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_ROI_STENCIL_INL_H
#undef WS_ROI_STENCIL_INL_H
#else
#define WS_ROI_STENCIL_INL_H
#endif

#include "kernels/cpu/vector-inl.h"
#include "kernels/roi/geometry.h"
#include "kernels/roi/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Channels that stay in registers together: kVectors vectors, of which only the last may be partly filled.
template <int kCount>
struct ChannelRun {
  static constexpr int kVectors = kCount;
  int first, last_lanes;

  HWY_INLINE int start(int vector) const { return first + vector * kLanes; }
  HWY_INLINE int lanes(int vector) const { return vector + 1 < kVectors ? kLanes : last_lanes; }
};

template <int kWidest, class Body>
HWY_INLINE void for_each_run(int channels, const Body& body) {
  int c = 0;
  for (; c + kWidest * kLanes <= channels; c += kWidest * kLanes) body(ChannelRun<kWidest>{c, kLanes});
  for (; c + kLanes < channels; c += 2 * kLanes) body(ChannelRun<2>{c, channels - c - kLanes});
  if (c < channels) body(ChannelRun<1>{c, channels - c});
}

// Weighs each pair of a row and a column by the product of their weights.
struct Stencil {
  Taps rows, columns;
  int64_t start;  // In the planes.
  int bin, class_index;
  bool continues = false;  // More of a bin whose pixels did not fit in one stencil.
};

// Calls visit(pixel's start, weight) in row-major order.
template <class Visit>
HWY_INLINE void for_each_tap(const Stencil& stencil, const Visit& visit) {
  const Taps columns = stencil.columns;
  for (const Tap row : stencil.rows) {
    for (const Tap column : columns) visit(row.start + column.start, row.weight * column.weight);
  }
}

// Neighbouring samples share pixels. With those merged, n samples a pixel apart take n + 1 taps, not 2n.
HWY_INLINE Taps merged_taps(RoiOp op, const BinAxis& axis, int extent, int64_t stride, Tap* taps) {
  const float factor = 1.0f / axis.divisor;
  if (reads_whole_pixels(op)) {
    for (int i = 0; i < axis.count; ++i) taps[i] = {(axis.first + i) * stride, factor};
    return {taps, taps + axis.count};
  }
  int count = 0, newest = -1;
  for (int sample = 0; sample < axis.count; ++sample) {
    const AxisTaps pair = clamped_taps(axis.position(sample), extent);
    if (!pair.inside) continue;
    for (int side = 0; side < 2; ++side) {
      const int index = pair.index[side];
      if (index > newest) {
        taps[count++] = {index * stride, pair.weight[side] * factor};
        newest = index;
      } else {
        taps[count - 1 - (newest - index)].weight += pair.weight[side] * factor;
      }
    }
  }
  return {taps, taps + count};
}

HWY_INLINE Taps row_taps(const RoiProblem& problem, const BinAxis& axis, const RoiWorkspace& workspace) {
  return merged_taps(problem.params.op, axis, problem.map.height, pixel_start(problem.map, 1, 0), workspace.row_taps);
}

HWY_INLINE Taps column_taps(const RoiProblem& problem, const BinAxis& axis, const RoiWorkspace& workspace, int slot) {
  return merged_taps(problem.params.op, axis, problem.map.width, problem.map.channels,
                     workspace.column_taps + int64_t{slot} * problem.map.width);
}

// A rotated bin is not separable, so its stencils have one row, whose columns are the samples' corners.
template <class Apply>
HWY_INLINE void rotated_stencils(const RoiProblem& problem, const RoiBin& bin, int bin_index, const Apply& apply) {
  constexpr size_t kCapacity = 128;
  Tap corners[kCapacity];
  const Tap row{0, bin.mean_factor()};
  size_t count = 0;
  bool continues = false;
  for_each_sample(problem, bin, [&](const RoiSample& sample) {
    if (count == kCapacity) {
      apply(Stencil{
          {&row, 1}, {corners, std::exchange(count, 0)}, bin.start, bin_index, 0, std::exchange(continues, true)});
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) corners[count++] = {corner_start(problem.map, sample, i), sample.weight(i)};
  });
  apply(Stencil{{&row, 1}, {corners, count}, bin.start, bin_index, 0, continues});
}

// Some of the classes: [first, end).
struct ClassRange {
  int first, end;
};

// Calls apply(stencil) at least once for each of these bins and classes.
template <class Apply>
HWY_FLATTEN void for_each_stencil(const RoiProblem& problem, const RoiFrame& frame, int64_t roi, const Rectangle& bins,
                                  ClassRange classes, const RoiWorkspace& workspace, const Apply& apply) {
  const RoiParams& params = problem.params;
  const bool rotated = is_rotated(params.op), axes_shared = !rotated && !problem.offsets;
  for (int column = bins.left; axes_shared && column < bins.right; ++column) {
    workspace.columns[column] = column_taps(problem, bin_axis(params, frame.x, column), workspace, column);
  }
  for (int row = bins.top; row < bins.bottom; ++row) {
    const Taps rows = axes_shared ? row_taps(problem, bin_axis(params, frame.y, row), workspace) : Taps{};
    for (int column = bins.left; column < bins.right; ++column) {
      const int index = row * params.width + column;
      if (axes_shared) {
        apply(Stencil{rows, workspace.columns[column], plane_start(problem, frame, row, column), index, 0});
        continue;
      }
      for (int class_index = classes.first; class_index < classes.end; ++class_index) {
        const RoiBin bin = roi_bin(problem, frame, roi, row, column, class_index);
        if (rotated) {
          rotated_stencils(problem, bin, index, apply);
        } else {
          apply(Stencil{row_taps(problem, bin.y, workspace), column_taps(problem, bin.x, workspace, 0), bin.start,
                        index, class_index});
        }
      }
    }
  }
}

HWY_INLINE Floats larger_of(Floats best, Floats values) { return hn::IfThenElse(hn::Gt(values, best), values, best); }

template <class T, class Run>
HWY_INLINE void find_largest(const T* plane, const Stencil& stencil, Run run, Floats (&best)[Run::kVectors]) {
#pragma GCC unroll 8
  for (Floats& value : best) value = splat(-FLT_MAX);
  for_each_tap(stencil, [&](int64_t pixel, float) {
#pragma GCC unroll 8
    for (int v = 0; v < Run::kVectors; ++v)
      best[v] = larger_of(best[v], load(plane + pixel + run.start(v), run.lanes(v)));
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
