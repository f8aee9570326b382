// Resizing of channels-last maps, as PyTorch's interpolate does it without antialiasing. Positions are exact
// fractions, edges are clamped, and results repeat bit for bit.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/core/window.h"

namespace ws {

// For output index i, with n inputs and m outputs:
enum class ResizeMode {
  nearest,                 // input floor(i * n / m)
  bilinear,                // position (i + 0.5) * n / m - 0.5
  bilinear_align_corners,  // position i * (n - 1) / (m - 1)
};

// The output's shape gives the new height and width.
void resize(const Queue& queue, ResizeMode mode, const ConstView& input, const View& output);

struct ResizeProblem {
  ResizeMode mode;
  DType dtype;
  const void* input;
  void* output;
  MapSize in, out;
};

namespace cpu {
void resize(const Queue& queue, const ResizeProblem& problem);
}

namespace cuda {
void resize(const Queue& queue, const ResizeProblem& problem);
}

}  // namespace ws
