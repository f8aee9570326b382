#include "kernels/conv_transpose/conv_transpose.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {
namespace {

// A thread owns kWidth adjacent results.
template <class T, int kWidth>
__global__ void spread(const SpreadProblem problem) {
  const MapSize &grid = problem.grid, &out = problem.out;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= pixel_count(grid) * grid.channels) return;
  const Pixel pixel = pixel_at(static_cast<int>(first / grid.channels), grid);
  const int column = static_cast<int>(first % grid.channels), channels = out.channels / problem.groups;
  const int phases = problem.y.phases * problem.x.phases, phase = column / channels % phases;
  const int y = problem.y.origin + pixel.y * problem.y.stride + phase / problem.x.phases;
  const int x = problem.x.origin + pixel.x * problem.x.stride + phase % problem.x.phases;
  if (!inside(y, out.height) || !inside(x, out.width)) return;
  const int channel = column / channels / phases * channels + column % channels;
  store(load<kWidth>(static_cast<const T*>(problem.results) + first),
        static_cast<T*>(problem.output) + element_offset(out, pixel.image, y, x) + channel);
}

}  // namespace

void spread_phases(const Queue& queue, const SpreadProblem& problem) {
  // With one phase, the groups follow each other on both sides.
  const int run = problem.out.channels / (problem.y.phases * problem.x.phases == 1 ? 1 : problem.groups);
  with_widest_access(problem.dtype, run, {problem.results, problem.output}, [&]<class T, int kWidth>(T, Width<kWidth>) {
    launch(queue, thread_per_item(pixel_count(problem.grid) * problem.grid.channels / kWidth), spread<T, kWidth>,
           problem);
  });
}

}  // namespace ws::cuda
