// Resizing of channels-last maps without antialiasing, as ONNX's Resize and PyTorch's interpolate do it. Edges are
// clamped, sums are fp32, and results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/core/window.h"

namespace ws {

// PyTorch's modes. For output index i, with n inputs and m outputs:
enum class ResizeMode {
  nearest,                 // input floor(i * n / m)
  bilinear,                // position (i + 0.5) * n / m - 0.5
  bilinear_align_corners,  // position i * (n - 1) / (m - 1)
};

enum class Interpolation { nearest, linear, cubic };

// ONNX's coordinate_transformation_mode. The position of output i, with scale s:
enum class ResizeCoordinates {
  asymmetric,            // i / s
  half_pixel,            // (i + 0.5) / s - 0.5
  half_pixel_symmetric,  // the same, shifted so that the centres of both maps meet
  pytorch_half_pixel,    // as half_pixel, but 0 where m is 1
  align_corners,         // i * (n - 1) / (m - 1)
  tf_half_pixel_for_nn,  // (i + 0.5) / s
};

// ONNX's nearest_mode. The last is its rule before opset 11: ceil along an axis that shrinks, otherwise floor.
enum class ResizeRounding { floor, ceil, round_prefer_floor, round_prefer_ceil, simple };

struct ResizeParams {
  Interpolation interpolation = Interpolation::nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::asymmetric;
  ResizeRounding rounding = ResizeRounding::floor;
  float cubic_a = -0.75f;
  bool exclude_outside = false;    // Cubic taps beyond the edge get no weight, and the others share theirs.
  float scale_y = 0, scale_x = 0;  // 0 stands for m / n.
  // Positions are rounded in fp32 step by step as in ONNX Runtime, so that nearest picks its pixels; and as there, an
  // axis of scale 1 or a map that keeps its size is copied. With `exact` they are fractions, and the scales are unused.
  bool exact = false;
};

ResizeParams resize_params(ResizeMode mode);

// The output's shape gives the new height and width. Only cubic results can overflow f16.
void resize(const Queue& queue, const ResizeParams& params, const ConstView& input, const View& output);
void resize(const Queue& queue, ResizeMode mode, const ConstView& input, const View& output);

struct ResizeAxis {
  int inputs, outputs;
  float scale;
};

struct ResizeProblem {
  ResizeParams params;
  DType dtype;
  const void* input;
  void* output;
  int32_t* overflow;
  MapSize in, out;
  ResizeAxis y, x;
};

namespace cpu {
void resize(const Queue& queue, const ResizeProblem& problem);
}

namespace cuda {
void resize(const Queue& queue, const ResizeProblem& problem);
}

}  // namespace ws
