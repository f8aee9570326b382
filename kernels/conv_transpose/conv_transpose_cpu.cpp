#include <algorithm>
#include <cstring>

#include "kernels/conv_transpose/conv_transpose.h"

namespace ws::cpu {

// The CPU's filters have one phase down.
void spread_phases(const SpreadProblem& problem) {
  const MapSize &grid = problem.grid, &out = problem.out;
  const SpreadAxis& axis = problem.x;
  const auto element_bytes = static_cast<int64_t>(size_of(problem.dtype));
  const int64_t pixel_bytes = out.channels * element_bytes, group_bytes = pixel_bytes / problem.groups;
  for (int line = 0; line < grid.height; ++line) {
    const int y = problem.y.origin + line * problem.y.stride;
    if (!inside(y, out.height)) continue;
    const auto* source =
        static_cast<const std::byte*>(problem.results) + element_offset(grid, 0, line, 0) * element_bytes;
    std::byte* target = static_cast<std::byte*>(problem.output) + element_offset(out, 0, y, 0) * element_bytes;
    if (problem.groups == 1 && axis.phases == axis.stride) {
      std::memcpy(target, source - axis.origin * pixel_bytes, out.width * pixel_bytes);
      continue;
    }
    for (int pixel = 0; pixel < grid.width; ++pixel, source += axis.phases * pixel_bytes) {
      for (int phase = 0; phase < axis.phases; ++phase) {
        const int x = axis.origin + pixel * axis.stride + phase;
        if (!inside(x, out.width)) continue;
        // With one phase, the groups follow each other on both sides.
        const int64_t run = axis.phases == 1 ? pixel_bytes : group_bytes;
        for (int64_t byte = 0; byte < pixel_bytes; byte += run) {
          std::memcpy(target + x * pixel_bytes + byte, source + byte * axis.phases + phase * run, run);
        }
      }
    }
  }
}

}  // namespace ws::cpu
