#include "kernels/elementwise/elementwise.h"

namespace ws {

void elementwise(const Queue& queue, const ElementwiseParams& params, const ElementwiseTensors& io) {
  const DType dtype = io.input.dtype;
  const Shape& shape = io.input.shape;
  require_floats("input", io.input);
  require_tensor("output", io.output, dtype, shape);
  if (io.other.data) require_tensor("second input", io.other, dtype, shape);
  if (io.scale.data || io.shift.data) {
    require_tensor("scale", io.scale, DType::f32, {shape.back()});
    require_tensor("shift", io.shift, DType::f32, {shape.back()});
  }
  require_overflow_flag(queue, dtype);
  if (shape.count() == 0) return;
  (queue.is_cuda() ? cuda::elementwise : cpu::elementwise)(
      queue, {params, dtype, io.input.data, io.other.data, io.scale.as<float>(), io.shift.as<float>(), io.output.data,
              queue.overflow, shape.count(), io.scale.data ? shape.back() : shape.count()});
}

}  // namespace ws
