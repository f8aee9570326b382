#include "kernels/conv/filter.h"

#include <algorithm>
#include <vector>

#include "kernels/conv/direct.h"
#include "kernels/conv/winograd.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/device/hopper_plan.h"
#include "kernels/device/tile_plan.h"

namespace ws {
namespace {

Buffer pack_depthwise(const Device& device, const Weights& weights) {
  std::vector<float> packed(size_t{1} * weights.taps * weights.groups);
  cpu::gather_panel(weights, 0, weights.groups, weights.groups, packed.data());
  return Buffer::upload(device, packed.data(), packed.size() * sizeof(float));
}

// To a pointwise filter, a tensor of another rank is one line of pixels.
Shape as_map(const Filter& filter, const Shape& shape) {
  if (shape.rank() == 4 || shape.rank() == 0 || !is_pointwise(filter.params.window)) return shape;
  return {1, 1, Shape(shape.sizes().first(shape.rank() - 1)).count(), shape.back()};
}

}  // namespace

Filter pack_filter(const Device& device, DType dtype, const ConvParams& params, const ConstView& weight,
                   const ConstView& bias, FilterUse use) {
  require(is_float(dtype), "type is {}, expected f32, f16 or bf16", name_of(dtype));
  require_valid(params.window);
  require(params.padding == Padding::given || use == FilterUse::dense,
          "automatic padding is for dense convolution only");
  const Shape& shape = weight.shape;
  require(shape.rank() == 4 && shape.count() > 0, "weight is {}, expected [out, in / groups, height, width]", shape);
  require_tensor("weight", weight, DType::f32, {shape[0], shape[1], params.window.y.size, params.window.x.size});
  require(params.groups > 0 && shape[0] % params.groups == 0, "groups is {}, expected a divisor of the {} outputs",
          params.groups, shape[0]);
  require(shape.count() <= Shape::kMaxSize, "weight is {}, expected at most 2^30 values", shape);
  if (bias.data) require_tensor("bias", bias, DType::f32, {shape[0]});

  const Weights weights{weight.as<float>(), params.groups, static_cast<int>(shape[0] / params.groups),
                        static_cast<int>(shape[1]), params.window.taps()};
  Filter filter{device, dtype, params, weights.channels * params.groups, weights.columns * params.groups};
  if (bias.data) filter.bias = Buffer::upload(device, bias.data, bias.bytes());
  if (use == FilterUse::dense && weights.columns == 1 && weights.channels == 1) {
    filter.depthwise = pack_depthwise(device, weights);
  } else if (device.is_cuda()) {
    filter.tiled = cuda::pack_rows(device, dtype, weights);
    if (use == FilterUse::deformable && device.hopper && cuda::suits_sampled_tiles(dtype, weights)) {
      filter.sampled = cuda::pack_sampled_rows(device, dtype, weights);
    }
  } else {
    if (use == FilterUse::dense && cpu::direct_suits(dtype, params.window, weights)) {
      filter.direct = cpu::pack_direct(device, params.window, weights, bias.as<float>());
    } else {
      filter.tiled = cpu::pack_panels(device, dtype, weights);
    }
    if (use == FilterUse::dense && cpu::winograd_suits(params.window, weights)) {
      filter.winograd = cpu::pack_winograd(device, weights);
    }
  }
  return filter;
}

Shape conv_shape(const Filter& filter, const Shape& input, const ChannelSlot& slot) {
  const ConvParams& params = filter.params;
  require(slot.all == 0 ? slot.first == 0 : slot.first >= 0 && int64_t{slot.first} + filter.out_channels <= slot.all,
          "the {} outputs from channel {} do not lie within {} channels", filter.out_channels, slot.first, slot.all);
  const int channels = slot.all > 0 ? slot.all : filter.out_channels;
  const Shape map = as_map(filter, input);
  require(map_size("input", map).channels == filter.in_channels, "input has {} channels, expected {}", map[3],
          filter.in_channels);
  if (!is_pointwise(params.window)) {
    return windowed_shape(input, padded_for(input, params.window, params.padding), channels);
  }
  std::array<int64_t, Shape::kMaxRank> sizes{};
  std::ranges::copy(input.sizes(), sizes.begin());
  sizes[input.rank() - 1] = channels;
  return Shape(std::span(sizes.data(), input.rank()));
}

size_t conv_scratch_bytes(const Filter& filter, const Device& device) {
  if (filter.depthwise.data()) return 0;
  if (device.is_cuda()) return cuda::tile_scratch_bytes(device);
  return std::max(cpu::tile_scratch_bytes(device),
                  filter.winograd.data() ? cpu::winograd_scratch_bytes(device, filter.in_channels) : 0);
}

void require_same_device(const Queue& queue, const Filter& filter) {
  if (queue.device.cuda_index == filter.device.cuda_index) return;  // Naming the devices would allocate.
  fail(ErrorCode::invalid_argument, "the filter is on {}, but the call is on {}", filter.device.name(),
       queue.device.name());
}

ConvProblem conv_problem(const Queue& queue, const Filter& filter, const void* input, const MapSize& in,
                         const Window& window, void* output, const MapSize& out) {
  const int groups = filter.params.groups;
  const Epilogue epilogue{
      output, out.channels, queue.overflow, filter.bias.as<float>(), nullptr, filter.params.activation};
  const Product product{filter.dtype,
                        static_cast<int>(pixel_count(out)),
                        groups,
                        out.channels / groups,
                        window.taps() * (filter.in_channels / groups),
                        filter.tiled.data(),
                        epilogue};
  return {input, in, out, window, product, filter.sampled.data()};
}

ConvProblem checked_problem(const Queue& queue, const Filter& filter, const ConvTensors& io) {
  require_same_device(queue, filter);
  const Shape shape = conv_shape(filter, io.input.shape, io.slot);
  require_tensor("input", io.input, filter.dtype, io.input.shape);
  require_tensor("output", io.output, filter.dtype, shape);
  if (io.residual.data) require_tensor("residual", io.residual, filter.dtype, shape);
  require(!io.residual.data || io.slot.all == 0, "a result that goes among other channels takes no residual");
  require(io.input.data != io.output.data || shape.count() == 0, "output is the input, expected other memory");
  require_scratch(queue, conv_scratch_bytes(filter, queue.device));
  require_overflow_flag(queue, filter.dtype);

  const ConvParams& params = filter.params;
  const Shape input = as_map(filter, io.input.shape);
  MapSize out = map_size("output", as_map(filter, shape));
  out.channels = filter.out_channels;
  std::byte* output = io.output.as<std::byte>() + (shape.count() > 0 ? io.slot.first * size_of(filter.dtype) : 0);
  ConvProblem problem = conv_problem(queue, filter, io.input.data, map_size("input", input),
                                     padded_for(input, params.window, params.padding), output, out);
  problem.product.epilogue.row_stride = shape.back();
  problem.product.epilogue.residual = io.residual.data;
  return problem;
}

}  // namespace ws
