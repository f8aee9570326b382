#include "kernels/normalize/normalize.h"

namespace ws {

void l2_normalize(const Queue& queue, const ConstView& input, const View& output) {
  require_floats("input", input);
  require_tensor("output", output, input.dtype, input.shape);
  if (input.shape.count() == 0) return;
  const int width = static_cast<int>(input.shape.back());
  (queue.is_cuda() ? cuda::l2_normalize : cpu::l2_normalize)(
      queue, {input.dtype, input.data, output.data, input.shape.count() / width, width});
}

}  // namespace ws
