#include "kernels/offset_conv/offset_conv.h"

#include <algorithm>
#include <vector>

#include "kernels/conv/conv.h"
#include "kernels/device/hopper_plan.h"

namespace ws {
namespace {

Filter pack_predictor(const char* name, const Filter& sampling, int per_tap, Activation activation,
                      const HostFilter& given) {
  const Window& window = sampling.params.window;
  require_tensor(name, given.weight, DType::f32,
                 {int64_t{per_tap} * window.taps(), sampling.in_channels, window.y.size, window.x.size});
  return pack_filter(sampling.device, sampling.dtype, {window, 1, activation}, given.weight, given.bias);
}

Filter pack_both(const Filter& sampling, const HostFilter& offsets, const HostFilter& mask) {
  const Window& window = sampling.params.window;
  const Shape shape{cuda::kPredictedColumns, sampling.in_channels, window.y.size, window.x.size};
  std::vector<float> weight(shape.count()), bias(shape[0]);
  const auto put = [](const ConstView& values, float* target) {
    if (values.data) std::copy_n(values.as<float>(), values.shape.count(), target);
  };
  put(offsets.weight, weight.data());
  put(offsets.bias, bias.data());
  put(mask.weight, weight.data() + offsets.weight.shape.count());
  put(mask.bias, bias.data() + offsets.weight.shape[0]);
  return pack_filter(sampling.device, sampling.dtype, {window}, {weight.data(), DType::f32, shape},
                     {bias.data(), DType::f32, {shape[0]}}, FilterUse::deformable);
}

// The convolutions' own scratch comes first, then the offsets, then the mask.
struct ScratchLayout {
  size_t offsets, mask, end;
};

ScratchLayout scratch_layout(const OffsetFilter& filter, const Device& device, const Shape& input) {
  const auto after = [&](size_t start, const Filter& predictor) {
    return round_up(start + conv_shape(predictor, input).count() * size_of(predictor.dtype), kScratchAlignment);
  };
  const size_t own = std::max({conv_scratch_bytes(filter.sampling, device), conv_scratch_bytes(filter.offsets, device),
                               filter.mask ? conv_scratch_bytes(*filter.mask, device) : 0});
  const size_t offsets = round_up(own, kScratchAlignment), mask = after(offsets, filter.offsets);
  return {offsets, mask, filter.mask ? after(mask, *filter.mask) : mask};
}

}  // namespace

OffsetFilter pack_offset_filter(const Device& device, DType dtype, const ConvParams& params, const HostFilter& sampling,
                                const HostFilter& offsets, const HostFilter& mask) {
  require(params.groups == 1, "groups is {}, expected 1 in a layer that computes its own offsets", params.groups);
  OffsetFilter filter{pack_filter(device, dtype, params, sampling.weight, sampling.bias, FilterUse::deformable)};
  filter.offsets = pack_predictor("offset weight", filter.sampling, 2, Activation::identity, offsets);
  require(mask.weight.data || !mask.bias.data, "there is a mask bias, but no mask weight");
  if (mask.weight.data) filter.mask = pack_predictor("mask weight", filter.sampling, 1, Activation::sigmoid, mask);
  if (filter.sampling.sampled.data() && filter.sampling.in_channels <= kMaxOffsetConvChannels) {
    filter.both = pack_both(filter.sampling, offsets, mask);
  }
  return filter;
}

size_t offset_conv_scratch_bytes(const OffsetFilter& filter, const Device& device, const Shape& input) {
  return scratch_layout(filter, device, input).end;
}

void offset_conv(const Queue& queue, const OffsetFilter& filter, const ConvTensors& io, const TileOverride& forced) {
  const ConvProblem problem = checked_problem(queue, filter.sampling, io);
  const ScratchLayout layout = scratch_layout(filter, queue.device, io.input.shape);
  require_scratch(queue, layout.end);
  if (problem.product.rows == 0) return;
  const bool operands_suit = filter.both && cuda::is_chunk_aligned(problem.input);
  if (cuda::takes_hopper_path(queue.device, problem.product, operands_suit, forced)) {
    return cuda::offset_conv(queue, problem, *filter.both, filter.mask.has_value(), forced);
  }
  Queue inner = queue;
  inner.scratch = queue.scratch.first(layout.offsets);
  const auto predicted = [&](const Filter& predictor, size_t place) {
    const View values{queue.scratch.data() + place, predictor.dtype, conv_shape(predictor, io.input.shape)};
    conv(inner, predictor, {io.input, {}, values});
    return values;
  };
  const View offsets = predicted(filter.offsets, layout.offsets);
  deform_conv(inner, filter.sampling, io, {offsets, filter.mask ? predicted(*filter.mask, layout.mask) : View{}},
              forced);
}

}  // namespace ws
