#include "kernels/resize/resize.h"

#include <cmath>

namespace ws {

ResizeParams resize_params(ResizeMode mode) {
  if (mode == ResizeMode::nearest) return {.exact = true};
  return {
      .interpolation = Interpolation::linear,
      .coordinates = mode == ResizeMode::bilinear ? ResizeCoordinates::half_pixel : ResizeCoordinates::align_corners,
      .exact = true};
}

void resize(const Queue& queue, const ResizeParams& params, const ConstView& input, const View& output) {
  require_floats("input", input);
  const MapSize in = map_size("input", input.shape), out = map_size("output", output.shape);
  require_tensor("output", output, input.dtype, {in.batch, out.height, out.width, in.channels});
  require(std::isfinite(params.cubic_a), "cubic_a is {}, expected a finite number", params.cubic_a);
  if (params.interpolation == Interpolation::cubic) require_overflow_flag(queue, input.dtype);
  if (output.shape.count() == 0) return;
  require(input.shape.count() > 0, "input is {}, expected at least one pixel", input.shape);
  const auto axis = [&](int inputs, int outputs, float scale) {
    require(std::isfinite(scale) && scale >= 0, "scale is {}, expected a positive number", scale);
    const bool from_sizes = scale == 0 || params.exact || input.shape == output.shape;
    return ResizeAxis{inputs, outputs, from_sizes ? static_cast<float>(outputs) / static_cast<float>(inputs) : scale};
  };
  (queue.is_cuda() ? cuda::resize : cpu::resize)(
      queue, {params, input.dtype, input.data, output.data, queue.overflow, in, out,
              axis(in.height, out.height, params.scale_y), axis(in.width, out.width, params.scale_x)});
}

void resize(const Queue& queue, ResizeMode mode, const ConstView& input, const View& output) {
  resize(queue, resize_params(mode), input, output);
}

}  // namespace ws
