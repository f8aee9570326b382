// The pixels that a point of the grid reads, and their weights. Shared by the CPU and CUDA kernels.
#pragma once

#include "kernels/grid_sample/grid_sample.h"
#include "kernels/roi/geometry.h"

namespace ws {

// Along one axis. An index of -1 is outside the map, and counts as 0.
template <int kTaps>
struct GridTaps {
  int index[kTaps];
  float weight[kTaps];
};

// Calls `body` with the number of taps along an axis, as a std::integral_constant.
template <class Body>
void with_tap_count(GridFilter filter, Body&& body) {
  if (filter == GridFilter::nearest) return body(std::integral_constant<int, 1>());
  if (filter == GridFilter::linear) return body(std::integral_constant<int, 2>());
  return body(std::integral_constant<int, 4>());
}

WS_HOST_DEVICE int pixel_within(const GridSampleParams& params, int pixel, int extent) {
  if (pixel >= 0 && pixel < extent) return pixel;
  if (params.border == GridBorder::zeros) return -1;
  if (params.border == GridBorder::border || extent == 1) return pixel < 0 ? 0 : extent - 1;
  // A mirror on the outermost pixel's edge repeats that pixel, and one on its centre does not.
  const uint32_t repeats = params.align_corners ? 0 : 1, period = 2 * (extent - 1 + repeats);
  const uint32_t place = (pixel < 0 ? -pixel - repeats : pixel) % period;
  return static_cast<int>(place < static_cast<uint32_t>(extent) ? place : period - repeats - place);
}

WS_HOST_DEVICE float keys_weight(float distance) {
  constexpr float kA = -0.75f;
  return distance <= 1 ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                       : kA * (distance - 1) * (distance - 2) * (distance - 2);
}

template <int kTaps>
WS_HOST_DEVICE GridTaps<kTaps> grid_taps(const GridSampleParams& params, float coordinate, int extent) {
  const float exact = params.align_corners ? rounded_product((coordinate + 1) / 2, static_cast<float>(extent - 1))
                                           : (rounded_product(coordinate + 1, static_cast<float>(extent)) - 1) / 2;
  const bool is_number = exact == exact;
  const float position = is_number ? lesser(greater(exact, -0x1p30f), 0x1p30f) : 0.0f;
  const float base = kTaps == 1 ? rintf(position) : floorf(position);
  GridTaps<kTaps> taps{};
#pragma unroll
  for (int i = 0; i < kTaps; ++i) {
    const int step = i - (kTaps - 1) / 2;
    const float distance = fabsf(position - base - static_cast<float>(step));
    taps.index[i] = is_number ? pixel_within(params, static_cast<int>(base) + step, extent) : -1;
    taps.weight[i] = kTaps == 1 ? 1.0f : kTaps == 2 ? 1 - distance : keys_weight(distance);
  }
  return taps;
}

template <int kTaps>
class GridPoint {
 public:
  WS_HOST_DEVICE GridPoint(const GridSampleProblem& problem, int point)
      : map_(problem.in),
        first_row_(point / problem.image_points * map_.height),
        y_(grid_taps<kTaps>(problem.params, problem.grid[int64_t{2} * point + 1], map_.height)),
        x_(grid_taps<kTaps>(problem.params, problem.grid[int64_t{2} * point], map_.width)) {}

  // Taps are numbered row by row, up to kTaps * kTaps.
  WS_HOST_DEVICE bool reads(int tap) const { return (y_.index[tap / kTaps] | x_.index[tap % kTaps]) >= 0; }
  WS_HOST_DEVICE float weight(int tap) const { return y_.weight[tap / kTaps] * x_.weight[tap % kTaps]; }
  WS_HOST_DEVICE int64_t start(int tap) const {
    return pixel_start(map_, first_row_ + y_.index[tap / kTaps], x_.index[tap % kTaps]);
  }

 private:
  MapSize map_;
  int first_row_;
  GridTaps<kTaps> y_, x_;
};

}  // namespace ws
