#pragma once

#include "kernels/pool/pool.h"

namespace ws {

struct PoolWindow {
  TapRange ys, xs;
  int64_t origin, line_step, tap_step;  // In elements; the origin may lie in the padding.
  float scale;                          // Turns a sum into an average; 0 for an empty window.
};

// Taps on the input or its declared padding. A window that was added by rounding up reaches further still.
WS_HOST_DEVICE int taps_within_padding(const WindowAxis& axis, int output_index, int extent) {
  return taps_inside(axis, output_index, extent + axis.pad_after).end;
}

WS_HOST_DEVICE PoolWindow pool_window(const PoolProblem& problem, const Pixel& pixel) {
  const Window& window = problem.params.window;
  const MapSize& in = problem.in;
  const TapRange ys = taps_inside(window.y, pixel.y, in.height), xs = taps_inside(window.x, pixel.x, in.width);
  const int taps = greater(ys.end - ys.first, 0) * greater(xs.end - xs.first, 0);
  const int divisor =
      problem.params.mode == PoolMode::average_with_padding
          ? taps_within_padding(window.y, pixel.y, in.height) * taps_within_padding(window.x, pixel.x, in.width)
          : taps;
  return {ys,
          xs,
          element_offset(in, pixel.image, window.y.origin(pixel.y), window.x.origin(pixel.x)),
          element_offset(in, 0, window.y.dilation, 0),
          element_offset(in, 0, 0, window.x.dilation),
          taps > 0 ? 1.0f / static_cast<float>(divisor) : 0.0f};
}

}  // namespace ws
