#include "kernels/resize/resize.h"

namespace ws {

void resize(const Queue& queue, ResizeMode mode, const ConstView& input, const View& output) {
  require_floats("input", input);
  const MapSize in = map_size("input", input.shape), out = map_size("output", output.shape);
  require_tensor("output", output, input.dtype, {in.batch, out.height, out.width, in.channels});
  if (output.shape.count() == 0) return;
  require(input.shape.count() > 0, "input is {}, expected at least one pixel", input.shape);
  (queue.is_cuda() ? cuda::resize : cpu::resize)(queue, {mode, input.dtype, input.data, output.data, in, out});
}

}  // namespace ws
