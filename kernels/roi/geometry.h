// Where the RoI operators read: a RoI's frame, its bins, and their samples. Shared by the CPU and CUDA kernels.
// Every range test fails for NaN, and comes before the conversion to int.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/roi/problem.h"

namespace ws {

// Never fused with an addition. Bin edges and sample counts jump at whole numbers, so every pass on every device has
// to round alike, and as torchvision does.
WS_HOST_DEVICE float rounded_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  const volatile float product = a * b;
  return product;
#endif
}

WS_HOST_DEVICE bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }

// NaN gives 0.
WS_HOST_DEVICE int clamped_index(float position, int limit) {
  return position >= static_cast<float>(limit) ? limit : position > 0 ? static_cast<int>(position) : 0;
}

struct Point {
  float y, x;
};

// From a rotated box's own frame to the map.
struct Rotation {
  Point centre;
  float sine, cosine;

  WS_HOST_DEVICE Point to_map(float y, float x) const {
    return {centre.y - x * sine + y * cosine, centre.x + x * cosine + y * sine};
  }
};

WS_HOST_DEVICE Rotation rotation_about(Point centre, float angle_rad) {
#ifdef __CUDA_ARCH__
  // sinf would keep a table in local memory for huge angles.
  const float half_turns = angle_rad * 0.318309886f;
  return {centre, sinpif(half_turns), cospif(half_turns)};
#else
  return {centre, sinf(angle_rad), cosf(angle_rad)};
#endif
}

// One side of a region, in feature pixels.
struct FrameAxis {
  float start, size;
  int bins;
  int extent;                   // Of the map.
  float near_start, near_size;  // No sample outside this stretch can touch the map.
};

struct RoiFrame {
  int image;
  FrameAxis y, x;  // A RoI that gives only zeros has no bins.
  Rotation rotation;
};

WS_HOST_DEVICE FrameAxis upright_axis(const RoiParams& params, float from, float to, int bins, int extent) {
  const float scale = params.spatial_scale;
  float start = rounded_product(scale, from), end = rounded_product(scale, to), least = -INFINITY;
  if (params.op == RoiOp::max_pool || params.op == RoiOp::ps_pool_torchvision) {
    start = roundf(start);
    end = roundf(end) + (params.op == RoiOp::max_pool ? 1.0f : 0.0f);
    least = 1;
  } else if (params.op == RoiOp::max_pool_mmcv) {
    end = rounded_product(scale, to + 1);
    if (!(end > start)) bins = 0;
  } else if (params.op == RoiOp::ps_pool || params.op == RoiOp::deform_ps_pool) {
    const float shift = params.op == RoiOp::ps_pool ? 0.0f : 0.5f;
    start = rounded_product(scale, roundf(from)) - shift;
    end = rounded_product(scale, roundf(to) + 1) - shift;
    least = 0.1f;
  } else if (params.aligned || params.op == RoiOp::ps_align || params.op == RoiOp::deform_pool) {
    start -= 0.5f;
    end -= 0.5f;
  } else {
    least = 1;
  }
  return {start, greater(end - start, least),   is_finite(end - start) ? bins : 0, extent,
          -1.0f, static_cast<float>(extent) + 1};
}

WS_HOST_DEVICE void set_rotated_axes(const RoiProblem& problem, const float* box, RoiFrame& frame) {
  const RoiParams& params = problem.params;
  const bool crop = params.op == RoiOp::rotate, aligned = params.aligned || crop;
  const float scale = params.spatial_scale, shift = aligned ? 0.5f : 0.0f, least = aligned ? -INFINITY : 1.0f;
  const Point centre{rounded_product(scale, box[1]) - shift, rounded_product(scale, box[0]) - shift};
  const float width = scale * box[2], height = scale * box[3];
  if (!(is_finite(centre.y) && is_finite(centre.x) && is_finite(width) && is_finite(height) && is_finite(box[4])))
    return;
  int columns = params.width;
  if (crop) {
    if (!(box[2] > 0 && box[3] > 0)) return;
    columns = greater(clamped_index(ceilf(static_cast<float>(params.height) * box[2] / box[3]), params.width), 1);
  }
  const Rotation rotation = rotation_about(centre, params.clockwise ? -box[4] : box[4]);
  // The map lies within a circle, whose centre is found in the box's frame.
  const float half_y = 0.5f * static_cast<float>(problem.map.height),
              half_x = 0.5f * static_cast<float>(problem.map.width);
  const float down = half_y - centre.y, right = half_x - centre.x, radius = half_y + half_x + 2;
  const float sides[] = {greater(height, least), greater(width, least)};
  frame.y = {-0.5f * sides[0],
             sides[0],
             params.height,
             problem.map.height,
             right * rotation.sine + down * rotation.cosine - radius,
             2 * radius};
  frame.x = {
      -0.5f * sides[1], sides[1], columns, problem.map.width, right * rotation.cosine - down * rotation.sine - radius,
      2 * radius};
  frame.rotation = rotation;
}

// -1 if it is in none.
WS_HOST_DEVICE int image_of(const RoiProblem& problem, int64_t roi) {
  const float image = problem.rois[roi * roi_columns(problem.params.op)];
  return image >= 0 && image < static_cast<float>(problem.map.batch) ? static_cast<int>(image) : -1;
}

WS_HOST_DEVICE RoiFrame roi_frame(const RoiProblem& problem, int64_t roi) {
  const RoiParams& params = problem.params;
  const float* box = problem.rois + roi * roi_columns(params.op) + 1;
  RoiFrame frame{image_of(problem, roi)};
  if (frame.image < 0) return {};
  if (is_rotated(params.op)) {
    set_rotated_axes(problem, box, frame);
  } else {
    frame.y = upright_axis(params, box[1], box[3], params.height, problem.map.height);
    frame.x = upright_axis(params, box[0], box[2], params.width, problem.map.width);
  }
  if (frame.y.bins == 0 || frame.x.bins == 0) frame.y.bins = frame.x.bins = 0;
  return frame;
}

// One side of a bin: `count` pixels from `first`, or `count` samples at rising positions.
struct BinAxis {
  int first, count;
  float origin, phase, step;
  float divisor;  // Of the mean. It also counts the samples that were left out for being far from the map.

  WS_HOST_DEVICE float position(int sample) const {
    return origin + rounded_product(phase + static_cast<float>(sample), step);
  }
};

WS_HOST_DEVICE BinAxis empty_axis() { return {0, 0, 0, 0, 0, 1}; }

WS_HOST_DEVICE BinAxis pixel_axis(RoiOp op, const FrameAxis& frame, int bin) {
  const auto from = static_cast<float>(bin), bins = static_cast<float>(frame.bins);
  float low = 0, high = 0;
  if (op == RoiOp::max_pool || op == RoiOp::ps_pool_torchvision) {
    const float length = frame.size / bins;
    low = frame.start + floorf(from * length);
    high = frame.start + ceilf((from + 1) * length);
  } else {  // Dividing last keeps an edge that falls on a whole number exact.
    low = floorf(frame.start + from * frame.size / bins);
    high = ceilf(frame.start + (from + 1) * frame.size / bins);
  }
  const int limit = frame.extent - (op == RoiOp::ps_pool_torchvision ? 1 : 0);
  const int first = clamped_index(low, limit), count = greater(clamped_index(high, limit) - first, 0);
  return {first, count, 0, 0, 0, static_cast<float>(greater(count, 1))};
}

WS_HOST_DEVICE void drop_outside_samples(BinAxis& axis, int extent) {
  for (; axis.count > 0 && !(axis.position(0) >= -0.5f); --axis.count) axis.phase += 1;
  while (axis.count > 0 && !(axis.position(axis.count - 1) <= static_cast<float>(extent) - 0.5f)) --axis.count;
  axis.divisor = static_cast<float>(greater(axis.count, 1));
}

WS_HOST_DEVICE BinAxis sample_axis(const RoiParams& params, const FrameAxis& frame, int bin, float shift) {
  constexpr float kFewSamples = 16;
  const bool dropping = params.op == RoiOp::deform_ps_pool;
  const int ratio = params.op == RoiOp::rotate ? 1 : greater(params.sampling_ratio, dropping ? 1 : 0);
  const float length = frame.size / static_cast<float>(frame.bins);
  const float samples = ratio > 0 ? static_cast<float>(ratio) : ceilf(length);
  const float origin = frame.start + rounded_product(static_cast<float>(bin), length) + shift;
  if (!(samples > 0 && is_finite(origin))) return empty_axis();
  BinAxis axis{0, 0, origin, dropping ? 0.0f : 0.5f, length / samples, samples};
  float count = samples;
  if (ratio == 0 && samples > kFewSamples) {  // A huge region costs no more than the map does.
    const float before = floorf((frame.near_start - origin) / axis.step) - 1, skipped = before > 0 ? before : 0.0f;
    axis.phase += skipped;
    count = lesser(samples - skipped, frame.near_size / axis.step + 4);
  }
  axis.count = clamped_index(count, INT32_MAX);
  if (axis.step < 0) {  // A region of negative size: the same positions, from the other end.
    axis.phase = 1 - samples - axis.phase;
    axis.step = -axis.step;
  }
  if (dropping) drop_outside_samples(axis, frame.extent);
  return axis;
}

WS_HOST_DEVICE BinAxis bin_axis(const RoiParams& params, const FrameAxis& frame, int bin, float shift = 0) {
  if (bin >= frame.bins) return empty_axis();
  return reads_whole_pixels(params.op) ? pixel_axis(params.op, frame, bin) : sample_axis(params, frame, bin, shift);
}

// The bins [top, bottom) x [left, right) of a result, or such pixels of a map.
struct Rectangle {
  int top, bottom, left, right;

  WS_HOST_DEVICE int width() const { return right - left; }
  WS_HOST_DEVICE int area() const { return (bottom - top) * width(); }
};

WS_HOST_DEVICE int cell_along(int bin, int bins, int cells) {
  return cells == bins ? bin : cells == 1 ? 0 : bin * cells / bins;
}

WS_HOST_DEVICE int cell_of(const RoiParams& params, const CellGrid& grid, int row, int column) {
  return cell_along(row, params.height, grid.down) * grid.across + cell_along(column, params.width, grid.across);
}

WS_HOST_DEVICE Rectangle bins_of_cell(const RoiParams& params, const CellGrid& grid, int cell) {
  const int y = cell / grid.across, x = cell % grid.across;
  return {ceil_div(y * params.height, grid.down), ceil_div((y + 1) * params.height, grid.down),
          ceil_div(x * params.width, grid.across), ceil_div((x + 1) * params.width, grid.across)};
}

// Where a bin's plane starts, in elements.
WS_HOST_DEVICE int64_t plane_start(const RoiProblem& problem, const RoiFrame& frame, int row, int column) {
  const int group = cell_of(problem.params, problem.groups, row, column);
  return (int64_t{frame.image} * problem.groups.count() + group) * problem.plane_elements();
}

// Indices among the offsets.
struct OffsetSlots {
  int64_t y, x;
};

WS_HOST_DEVICE OffsetSlots offset_slots(const RoiProblem& problem, int64_t roi, int part, int class_index) {
  const int64_t parts = problem.parts.count();
  const bool planar = problem.params.offset_layout == Layout::channels_first;
  const int64_t x = planar ? (roi * problem.classes + class_index) * 2 * parts + part
                           : ((roi * parts + part) * problem.classes + class_index) * 2;
  return {x + (planar ? parts : 1), x};
}

// How far an offset of 1 moves a bin.
WS_HOST_DEVICE float offset_unit(const RoiParams& params, const FrameAxis& frame) {
  return frame.bins > 0 ? params.offset_scale * frame.size : 0.0f;
}

struct RoiBin {
  BinAxis y, x;
  Rotation rotation;
  int64_t start;  // Of its class's channels in its plane's first pixel.

  WS_HOST_DEVICE bool empty() const { return y.count == 0 || x.count == 0; }
  WS_HOST_DEVICE float mean_factor() const { return 1.0f / (y.divisor * x.divisor); }
  WS_HOST_DEVICE Rectangle pixels() const { return {y.first, y.first + y.count, x.first, x.first + x.count}; }
};

WS_HOST_DEVICE RoiBin roi_bin(const RoiProblem& problem, const RoiFrame& frame, int64_t roi, int row, int column,
                              int class_index = 0) {
  const RoiParams& params = problem.params;
  Point shift{};
  if (problem.offsets) {
    const OffsetSlots slots = offset_slots(problem, roi, cell_of(params, problem.parts, row, column), class_index);
    shift = {rounded_product(offset_unit(params, frame.y), problem.offsets[slots.y]),
             rounded_product(offset_unit(params, frame.x), problem.offsets[slots.x])};
  }
  return {bin_axis(params, frame.y, row, shift.y), bin_axis(params, frame.x, column, shift.x), frame.rotation,
          plane_start(problem, frame, row, column) + class_index * problem.class_channels()};
}

// The two pixels around a position. Both are in the map, unless the sample is not `inside`.
struct AxisTaps {
  bool inside;
  int index[2];
  float weight[2];
  float slope;  // The weights change by -slope and +slope as the position grows.
};

WS_HOST_DEVICE AxisTaps clamped_taps(float position, int extent) {
  if (!(position >= -1.0f && position <= static_cast<float>(extent))) return {};
  if (position < 0) return {true, {0, 0}, {1, 0}, 0};
  const int low = static_cast<int>(position);
  if (low >= extent - 1) return {true, {extent - 1, extent - 1}, {1, 0}, 0};
  const float fraction = position - static_cast<float>(low);
  return {true, {low, low + 1}, {1 - fraction, fraction}, 1};
}

// Zero padding is clamping, faded out over the pixel beyond the edge.
WS_HOST_DEVICE AxisTaps zero_padded_taps(float position, int extent) {
  AxisTaps taps = clamped_taps(position, extent);
  const float fade = lesser(position + 1, static_cast<float>(extent) - position);
  if (fade < 1) taps.weight[0] = fade;
  taps.inside = taps.inside && fade > 0;
  return taps;
}

// Corners are numbered top left, top right, bottom left, bottom right.
struct RoiSample {
  AxisTaps y, x;

  WS_HOST_DEVICE int row(int corner) const { return y.index[corner / 2]; }
  WS_HOST_DEVICE int column(int corner) const { return x.index[corner % 2]; }
  WS_HOST_DEVICE float weight(int corner) const { return y.weight[corner / 2] * x.weight[corner % 2]; }
  // The weight's derivatives by the sample's position.
  WS_HOST_DEVICE Point slopes(int corner) const {
    return {(corner / 2 == 0 ? -y.slope : y.slope) * x.weight[corner % 2],
            (corner % 2 == 0 ? -x.slope : x.slope) * y.weight[corner / 2]};
  }
};

WS_HOST_DEVICE int64_t pixel_start(const MapSize& map, int y, int x) {
  return int64_t{y * map.width + x} * map.channels;
}

WS_HOST_DEVICE int64_t corner_start(const MapSize& map, const RoiSample& sample, int corner) {
  return pixel_start(map, sample.row(corner), sample.column(corner));
}

// Calls visit(sample) for the samples that touch the map. Returns whether the bin has others, which count as zeros.
template <class Visit>
WS_HOST_DEVICE bool for_each_sample(const RoiProblem& problem, const RoiBin& bin, const Visit& visit) {
  const MapSize& map = problem.map;
  const RoiOp op = problem.params.op;
  bool missed = static_cast<float>(bin.y.count) < bin.y.divisor || static_cast<float>(bin.x.count) < bin.x.divisor;
  for (int down = 0; down < bin.y.count; ++down) {
    const float y = bin.y.position(down);
    for (int across = 0; across < bin.x.count; ++across) {
      const float x = bin.x.position(across);
      const Point at = is_rotated(op) ? bin.rotation.to_map(y, x) : Point{y, x};
      const RoiSample sample = op == RoiOp::rotate
                                   ? RoiSample{zero_padded_taps(at.y, map.height), zero_padded_taps(at.x, map.width)}
                                   : RoiSample{clamped_taps(at.y, map.height), clamped_taps(at.x, map.width)};
      if (sample.y.inside && sample.x.inside) {
        visit(sample);
      } else {
        missed = true;
      }
    }
  }
  return missed;
}

// The gradient of one part's offset. slopes_of(bin, start) gives the derivative, by position, of the sum of a bin's
// samples, weighted by the RoI's channels-last result gradient from element `start`.
template <class SlopesOf>
WS_HOST_DEVICE Point part_slopes(const RoiProblem& problem, const RoiFrame& frame, int64_t roi, int part,
                                 int class_index, const SlopesOf& slopes_of) {
  const RoiParams& params = problem.params;
  const Rectangle bins = bins_of_cell(params, problem.parts, part);
  Point sum{};
  for (int row = bins.top; row < bins.bottom; ++row) {
    for (int column = bins.left; column < bins.right; ++column) {
      const RoiBin bin = roi_bin(problem, frame, roi, row, column, class_index);
      if (bin.empty()) continue;
      const Point slopes = slopes_of(
          bin, int64_t{row * params.width + column} * problem.map.channels + class_index * problem.class_channels());
      sum.y += slopes.y * bin.mean_factor() * offset_unit(params, frame.y);
      sum.x += slopes.x * bin.mean_factor() * offset_unit(params, frame.x);
    }
  }
  return sum;
}

}  // namespace ws
