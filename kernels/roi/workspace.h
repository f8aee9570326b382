// A CPU thread's share of the scratch.
#pragma once

#include "kernels/roi/problem.h"

namespace ws::cpu {

struct Tap {
  int64_t start;  // In elements: of a row, a column or a pixel.
  float weight;
};

using Taps = std::span<const Tap>;

struct RoiWorkspace {
  float* values;     // One RoI's result or its gradient, channels last.
  Tap* row_taps;     // Room for the map's height.
  Tap* column_taps;  // Room for the map's width, for each column of bins.
  Taps* columns;     // What is in use of those.
};

RoiWorkspace roi_workspace(const Queue& queue, const RoiProblem& problem, int worker);

}  // namespace ws::cpu
