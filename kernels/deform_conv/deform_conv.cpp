#include "kernels/deform_conv/deform_conv.h"

namespace ws {

int offset_group_count(const Shape& offsets, const Window& window, int in_channels) {
  const int per_group = 2 * window.taps(), channels = map_size("offsets", offsets).channels;
  require(channels > 0 && channels % per_group == 0 && in_channels % (channels / per_group) == 0,
          "offsets has {} channels, expected {} times a divisor of the {} input channels", channels, per_group,
          in_channels);
  return channels / per_group;
}

DeformProblem checked_deformation(const ConvProblem& conv, const Deformation& deformation) {
  const ConstView& offsets = deformation.offsets;
  const int offset_groups = offset_group_count(offsets.shape, conv.window, conv.in.channels);
  const int64_t samples = int64_t{offset_groups} * conv.window.taps();
  const DType dtype = offsets.dtype == DType::f32 ? DType::f32 : conv.product.dtype;
  const MapSize& out = conv.out;
  require_tensor("offsets", offsets, dtype, {out.batch, out.height, out.width, 2 * samples});
  if (deformation.mask.data) {
    require_tensor("mask", deformation.mask, dtype, {out.batch, out.height, out.width, samples});
  }
  return {conv, offsets.data, deformation.mask.data, offset_groups, dtype == DType::f32};
}

void deform_conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const Deformation& deformation,
                 const TileOverride& forced) {
  const DeformProblem problem = checked_deformation(checked_problem(queue, filter, io), deformation);
  if (problem.conv.product.rows == 0) return;
  if (const float* weights = filter.depthwise.as<float>()) {
    return (queue.is_cuda() ? cuda::depthwise_deform_conv : cpu::depthwise_deform_conv)(queue, problem, weights);
  }
  if (queue.is_cuda()) return cuda::deform_conv(queue, problem, forced);
  cpu::deform_conv(queue, problem);
}

}  // namespace ws
