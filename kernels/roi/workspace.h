// How the CPU kernels divide their scratch.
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

// A band is a run of neighbouring groups in one line of one image's grid of groups.
struct Bands {
  int groups, per_line, threads;
  int64_t count;
  size_t plane_bytes;  // Of a thread's band.
  int64_t bin_stride;
  std::byte* planes;
  float* values;  // Of all RoIs: [bins, K, C'], so that bands share no cache lines.
};

Bands roi_bands(const Queue& queue, const RoiProblem& problem);

}  // namespace ws::cpu
