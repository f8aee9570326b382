// Tensor maps, which tell Hopper's copy engine how to fill a stage: rows of 64 16-bit values, swizzled as
// swizzled_offset has them, with zeros for whatever lies outside the tensor. Making one touches no device.
#pragma once

#include <cuda.h>

#include "kernels/core/window.h"

namespace ws::cuda {

// A kernel takes it inside a __grid_constant__ parameter.
using TensorMap = CUtensorMap;

// `rows` packed rows, of which one copy takes `box_rows`.
TensorMap row_map(const void* data, int64_t rows, int box_rows);

// A channels-last map. One copy takes the same tap of `windows` windows, in the order of their output pixels.
TensorMap window_map(const void* data, const MapSize& map, const Window& window, int windows);

struct WindowStart {
  int channel, x, y, image;  // The first window's origin, which may lie in the padding.
  int tap_x, tap_y;          // In pixels, from the origin.
};

}  // namespace ws::cuda
