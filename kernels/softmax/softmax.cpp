#include "kernels/softmax/softmax.h"

namespace ws {

void softmax(const Queue& queue, SoftmaxForm form, const ConstView& input, const View& output) {
  require_floats("input", input);
  require_tensor("output", output, output.dtype == DType::f32 ? DType::f32 : input.dtype, input.shape);
  require_overflow_flag(queue, output.dtype);
  if (input.shape.count() == 0) return;
  const auto width = static_cast<int>(input.shape.back());
  (queue.is_cuda() ? cuda::softmax : cpu::softmax)(queue, {form, input.dtype, output.dtype, input.data, output.data,
                                                           queue.overflow, input.shape.count() / width, width});
}

}  // namespace ws
