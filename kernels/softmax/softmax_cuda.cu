#include "kernels/ctc/softmax.cuh"
#include "kernels/softmax/softmax.h"

namespace ws::cuda {
namespace {

// A warp owns one row.
template <class In, class Out, int kWidth>
__global__ void softmax_rows(const SoftmaxProblem problem) {
  const int64_t row = thread_in_grid() / kWarpSize;
  if (row >= problem.rows) return;
  const In* scores = static_cast<const In*>(problem.input) + row * problem.width;
  const Normalizer normalizer = warp_normalizer<kWidth>(scores, problem.width);
  for (int i = lane_in_warp() * kWidth; i < problem.width; i += kWarpSize * kWidth) {
    auto values = load<kWidth>(scores + i);
#pragma unroll
    for (float& value : values.at) {
      value = value - normalizer.shift - normalizer.log_sum;
      if (problem.form == SoftmaxForm::probabilities) value = expf(value);
    }
    store_result(values, Activation::identity, problem.overflow,
                 static_cast<Out*>(problem.output) + row * problem.width + i);
  }
}

}  // namespace

void softmax(const Queue& queue, const SoftmaxProblem& problem) {
  with_widest_access(problem.input_dtype, problem.width, {problem.input, problem.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       const bool widens = problem.output_dtype == DType::f32;
                       launch(queue, warp_per_item(problem.rows),
                              widens ? softmax_rows<T, float, kWidth> : softmax_rows<T, T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
