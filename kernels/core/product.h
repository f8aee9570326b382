// The product that both tile engines compute: for each group, [rows x depth] by [depth x columns].
#pragma once

#include "kernels/core/dtype.h"
#include "kernels/core/epilogue.h"

namespace ws {

// Host weights as frameworks store them: [groups * columns][channels][taps]. The engines order depth by (tap, channel).
struct Weights {
  const float* data;
  int groups, columns, channels, taps;

  int depth() const { return taps * channels; }
};

struct Product {
  DType dtype;
  int rows, groups, columns, depth;
  const void* packed_weights;
  Epilogue epilogue;  // Group g writes the columns from g * columns.
};

// Tests and benchmarks may force what the CUDA engine would choose by itself.
struct TileOverride {
  int tile = -1;  // Of the sm_80 path.
  int splits = 0;
  int hopper_tile = -1;  // The call fails if it cannot take the Hopper path.
};

}  // namespace ws
