#include "kernels/pool/pool.h"

namespace ws {

Shape pool_shape(const PoolParams& params, const Shape& input) {
  return windowed_shape(input, padded_for(input, params.window, params.padding), input.back(), params.rounding);
}

void pool(const Queue& queue, const PoolParams& params, const ConstView& input, const View& output) {
  require_floats("input", input);
  require_tensor("output", output, input.dtype, pool_shape(params, input.shape));
  if (output.shape.count() == 0) return;
  const PoolParams resolved{params.mode, padded_for(input.shape, params.window, params.padding), params.rounding};
  const PoolProblem problem{
      resolved, input.dtype, input.data, output.data, map_size("input", input.shape), map_size("output", output.shape)};
  (queue.is_cuda() ? cuda::pool : cpu::pool)(queue, problem);
}

}  // namespace ws
