// Samples a map at the positions that a grid gives, as ONNX's GridSample and PyTorch's grid_sample do in two
// dimensions. The border rule applies to each pixel that a sample reads. A position that is NaN gives zeros. Positions
// and sums are fp32, and results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

enum class GridFilter {
  linear,
  nearest,  // Halves round to even.
  cubic     // Keys's, with a = -0.75.
};

enum class GridBorder { zeros, border, reflection };

struct GridSampleParams {
  GridFilter filter = GridFilter::linear;
  GridBorder border = GridBorder::zeros;
  bool align_corners = false;  // -1 and 1 are the centres of the outermost pixels, rather than their outer edges.
};

// The input is [N, H, W, C], and the grid f32 [N, H', W', 2] of (x, y). The output is [N, H', W', C].
Shape grid_sample_shape(const Shape& input, const Shape& grid);
void grid_sample(const Queue& queue, const GridSampleParams& params, const ConstView& input, const ConstView& grid,
                 const View& output);

struct GridSampleProblem {
  GridSampleParams params;
  DType dtype;
  const void* input;
  const float* grid;
  void* output;
  int32_t* overflow;
  MapSize in;
  int image_points, points;
};

namespace cpu {
void grid_sample(const Queue& queue, const GridSampleProblem& problem);
}

namespace cuda {
void grid_sample(const Queue& queue, const GridSampleProblem& problem);
}

}  // namespace ws
