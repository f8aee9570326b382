#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/elementwise/elementwise.h"

namespace ws::cuda {
namespace {

// A thread owns kWidth adjacent elements.
template <class T, int kWidth>
__global__ void elementwise_pieces(const ElementwiseProblem problem) {
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= problem.count) return;
  auto values = load<kWidth>(static_cast<const T*>(problem.input) + first);
  if (problem.scale) {
    const int64_t channel = first % problem.period;
    const auto scale = load<kWidth>(problem.scale + channel), shift = load<kWidth>(problem.shift + channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values.at[i] = values.at[i] * scale.at[i] + shift.at[i];
  }
  if (problem.other) {
    const auto other = load<kWidth>(static_cast<const T*>(problem.other) + first);
    if (problem.params.combine == Combine::multiply) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) values.at[i] *= other.at[i];
    } else {
      add_scaled(values, other, problem.params.combine == Combine::add ? 1.0f : -1.0f);
    }
  }
  store_result(values, problem.params.activation, problem.overflow, static_cast<T*>(problem.output) + first);
}

}  // namespace

void elementwise(const Queue& queue, const ElementwiseProblem& problem) {
  with_widest_access(problem.dtype, problem.period,
                     {problem.input, problem.other, problem.scale, problem.shift, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(problem.count / kWidth), elementwise_pieces<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
