#include "kernels/deform_conv/deform_conv.h"

namespace ws {

void deform_conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const Deformation& deformation,
                 const TileOverride& forced) {
  require(filter.tiled.data(), "the filter was not packed for deformable convolution");
  const ConvProblem conv = checked_problem(queue, filter, io);
  const ConstView& offsets = deformation.offsets;
  const int taps = conv.window.taps(), offset_channels = map_size("offsets", offsets.shape).channels;
  const int offset_groups = offset_channels / (2 * taps);
  require(offset_groups > 0 && offset_channels % (2 * taps) == 0 && conv.in.channels % offset_groups == 0,
          "offsets has {} channels, expected {} times a divisor of the {} input channels", offset_channels, 2 * taps,
          conv.in.channels);
  const DType dtype = offsets.dtype == DType::f32 ? DType::f32 : filter.dtype;
  const MapSize& out = conv.out;
  require_tensor("offsets", offsets, dtype, {out.batch, out.height, out.width, offset_channels});
  if (deformation.mask.data) {
    require_tensor("mask", deformation.mask, dtype, {out.batch, out.height, out.width, offset_channels / 2});
  }
  if (conv.product.rows == 0) return;
  const DeformProblem problem{conv, offsets.data, deformation.mask.data, offset_groups, dtype == DType::f32};
  if (queue.is_cuda()) return cuda::deform_conv(queue, problem, forced);
  cpu::deform_conv(queue, problem);
}

}  // namespace ws
