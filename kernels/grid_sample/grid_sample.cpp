#include "kernels/grid_sample/grid_sample.h"

namespace ws {

Shape grid_sample_shape(const Shape& input, const Shape& grid) {
  const MapSize in = map_size("input", input), points = map_size("grid", grid);
  require(points.batch == in.batch && points.channels == 2, "grid is {}, expected [{}, height, width, 2]", grid,
          in.batch);
  return {in.batch, points.height, points.width, in.channels};
}

void grid_sample(const Queue& queue, const GridSampleParams& params, const ConstView& input, const ConstView& grid,
                 const View& output) {
  require_floats("input", input);
  require_tensor("grid", grid, DType::f32, grid.shape);
  require_tensor("output", output, input.dtype, grid_sample_shape(input.shape, grid.shape));
  require_overflow_flag(queue, input.dtype);
  if (output.shape.count() == 0 || input.shape.count() == 0) return zero(queue, output.data, output.bytes());
  (queue.is_cuda() ? cuda::grid_sample : cpu::grid_sample)(
      queue,
      {params, input.dtype, input.data, grid.as<float>(), output.data, queue.overflow, map_size("input", input.shape),
       static_cast<int>(grid.shape[1] * grid.shape[2]), static_cast<int>(grid.shape.count() / 2)});
}

}  // namespace ws
