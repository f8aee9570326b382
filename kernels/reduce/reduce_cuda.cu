#include <bit>

#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/formula/stored_type.cuh"
#include "kernels/reduce/partial.h"

namespace ws::cuda {
namespace {

constexpr int kThreads = 512;

// A block owns kThreads / parts outputs, each of which `parts` threads share. Neighbouring threads read neighbouring
// elements: of one output if the axes are the last, and otherwise of neighbouring outputs.
template <class Number>
__global__ void __launch_bounds__(kThreads) reduce_outputs(const __grid_constant__ ReduceProblem problem, int parts) {
  const int outputs = kThreads / parts, thread = thread_in_block();
  const bool along_rows = problem.split.inner == 1;
  const int part = along_rows ? thread % parts : thread / outputs;
  const int64_t output = int64_t{block_in_grid()} * outputs + (along_rows ? thread / parts : thread % outputs);
  const bool is_real = output < problem.split.outer * problem.split.inner;
  auto* partials = reinterpret_cast<Partial<Number>*>(shared_memory());
  auto partial = is_real ? reduce_elements<Number>(problem, output, part, parts) : Partial<Number>{};
  for (int distance = parts / 2; distance > 0; distance /= 2) {
    if (part >= distance && part < 2 * distance) partials[thread] = partial;
    __syncthreads();
    if (part < distance) partial.join(problem.reduction, partials[thread + distance * (along_rows ? 1 : outputs)]);
  }
  if (!is_real || part > 0) return;
  if (finds_place(problem.reduction)) {
    static_cast<int64_t*>(problem.output)[output] = partial.place;
  } else if constexpr (std::is_integral_v<Number>) {
    static_cast<int64_t*>(problem.output)[output] = partial.result(problem);
  } else {
    with_stored_type(problem.output_dtype, [&](auto type) {
      store_result(Values<1>{partial.result(problem)}, Activation::identity, problem.overflow,
                   static_cast<decltype(type)*>(problem.output) + output);
    });
  }
}

}  // namespace

void reduce(const Queue& queue, const ReduceProblem& problem) {
  constexpr int kThreadElements = 8, kAdjacentOutputs = 16;  // Sixteen f16 values fill a memory sector.
  const AxisSplit& split = problem.split;
  const auto wanted = std::bit_ceil(static_cast<uint64_t>(ceil_div(split.size, kThreadElements)));
  const auto parts = static_cast<int>(std::min<uint64_t>(wanted, kThreads / (split.inner == 1 ? 1 : kAdjacentOutputs)));
  launch(queue, {ceil_div(split.outer * split.inner, kThreads / parts), kThreads, kThreads * sizeof(Partial<int64_t>)},
         is_float(problem.input_dtype) ? reduce_outputs<float> : reduce_outputs<int64_t>, problem, parts);
}

}  // namespace ws::cuda
