#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/grid_sample/geometry.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth channels of one point.
template <class T, int kWidth, int kTaps>
__global__ void sample_points(const GridSampleProblem problem) {
  const int pieces = problem.in.channels / kWidth;
  const int64_t index = thread_in_grid() / pieces;
  if (index >= problem.points) return;
  const GridPoint<kTaps> point(problem, static_cast<int>(index));
  const T* input = static_cast<const T*>(problem.input) + (thread_in_grid() - index * pieces) * kWidth;
  Values<kWidth> sums{};
#pragma unroll
  for (int tap = 0; tap < kTaps * kTaps; ++tap) {
    if (point.reads(tap)) add_scaled(sums, load<kWidth>(input + point.start(tap)), point.weight(tap));
  }
  store_result(sums, Activation::identity, problem.overflow,
               static_cast<T*>(problem.output) + thread_in_grid() * kWidth);
}

template <class T, int kWidth>
void launch_sampling(const Queue& queue, const GridSampleProblem& problem) {
  with_tap_count(problem.params.filter, [&](auto taps) {
    launch(queue, thread_per_item(int64_t{problem.points} * (problem.in.channels / kWidth)),
           sample_points<T, kWidth, decltype(taps)::value>, problem);
  });
}

}  // namespace

void grid_sample(const Queue& queue, const GridSampleProblem& problem) {
  with_widest_access(problem.dtype, problem.in.channels, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) { launch_sampling<T, kWidth>(queue, problem); });
}

}  // namespace ws::cuda
