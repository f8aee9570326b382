#include "kernels/squeeze_excite/squeeze_excite.h"

#include <algorithm>
#include <vector>

#include "kernels/conv/conv.h"
#include "kernels/core/carver.h"

namespace ws {
namespace {

struct Workspace {
  int max_parts;
  float *part_sums, *means, *hidden, *gates;
  std::span<std::byte> products;
};

MapSize checked_map(const SqueezeExciteFilter& filter, const Shape& input) {
  const MapSize map = map_size("input", input);
  require(map.channels == filter.squeeze.in_channels, "input has {} channels, expected {}", map.channels,
          filter.squeeze.in_channels);
  return map;
}

Workspace lay_out(Carver& carver, const SqueezeExciteFilter& filter, const Device& device, const MapSize& map) {
  constexpr int kLeastPartPixels = 8;
  const int64_t parts =
      std::clamp<int64_t>(int64_t{map.height} * map.width / kLeastPartPixels, 1, device.is_cuda() ? 2048 : 256);
  const int64_t channels = int64_t{map.batch} * map.channels;
  const size_t product_bytes =
      std::max(conv_scratch_bytes(filter.squeeze, device), conv_scratch_bytes(filter.excite, device));
  return {static_cast<int>(parts),      carver.take<float>(parts * channels),
          carver.take<float>(channels), carver.take<float>(int64_t{map.batch} * filter.squeeze.out_channels),
          carver.take<float>(channels), {carver.take<std::byte>(static_cast<int64_t>(product_bytes)), product_bytes}};
}

// A hard sigmoid is a sixth of ReLU6, once its line is folded into the weights.
Filter pack_hard_gate(const Device& device, const SqueezeExciteParams& params, const ConstView& weight,
                      const ConstView& bias) {
  std::vector<float> weights(weight.as<float>(), weight.as<float>() + weight.shape.count()), biases(weight.shape[0]);
  for (float& value : weights) value *= 6 * params.alpha;
  for (size_t i = 0; i < biases.size(); ++i) {
    biases[i] = 6 * (params.beta + (bias.data ? params.alpha * bias.as<float>()[i] : 0));
  }
  return pack_filter(device, DType::f32, {.activation = Activation::relu6}, {weights.data(), DType::f32, weight.shape},
                     {biases.data(), DType::f32, {weight.shape[0]}});
}

}  // namespace

SqueezeExciteFilter pack_squeeze_excite(const Device& device, const SqueezeExciteParams& params,
                                        const SqueezeExciteWeights& weights) {
  Filter squeeze = concerning("squeeze", [&] {
    return pack_filter(device, DType::f32, {.activation = params.activation}, weights.squeeze_weight,
                       weights.squeeze_bias);
  });
  const ConstView &weight = weights.excite_weight, &bias = weights.excite_bias;
  require_tensor("excite_weight", weight, DType::f32, {squeeze.in_channels, squeeze.out_channels, 1, 1});
  if (bias.data) require_tensor("excite_bias", bias, DType::f32, {squeeze.in_channels});
  const bool hard = params.gate == Gate::hard_sigmoid;
  return {std::move(squeeze),
          hard ? pack_hard_gate(device, params, weight, bias)
               : pack_filter(device, DType::f32, {.activation = Activation::sigmoid}, weight, bias),
          hard ? 1.0f / 6 : 1.0f, params.residual ? 1.0f : 0.0f};
}

size_t squeeze_excite_scratch_bytes(const SqueezeExciteFilter& filter, const Device& device, const Shape& input) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, filter, device, checked_map(filter, input)); });
}

void squeeze_excite(const Queue& queue, const SqueezeExciteFilter& filter, const ConstView& input, const View& output) {
  require_same_device(queue, filter.squeeze);
  require_floats("input", input);
  require_tensor("output", output, input.dtype, input.shape);
  require_scratch(queue, squeeze_excite_scratch_bytes(filter, queue.device, input.shape));
  require_overflow_flag(queue, input.dtype);
  if (input.shape.count() == 0) return;
  const MapSize map = checked_map(filter, input.shape);
  Carver carver(queue.scratch);
  const Workspace work = lay_out(carver, filter, queue.device, map);
  const SqueezeExciteProblem problem{
      input.dtype,  input.data,     output.data,    queue.overflow, map.batch,  map.height * map.width,
      map.channels, work.max_parts, work.part_sums, work.means,     work.gates, filter.scale,
      filter.shift};
  Queue products = queue;
  products.scratch = work.products;
  const auto multiply = [&](const Filter& by, const float* rows, float* results) {
    run_conv(products, by,
             conv_problem(products, by, rows, {1, 1, map.batch, by.in_channels}, {}, results,
                          {1, 1, map.batch, by.out_channels}));
  };
  (queue.is_cuda() ? cuda::channel_means : cpu::channel_means)(queue, problem);
  multiply(filter.squeeze, work.means, work.hidden);
  multiply(filter.excite, work.hidden, work.gates);
  (queue.is_cuda() ? cuda::gate_channels : cpu::gate_channels)(queue, problem);
}

}  // namespace ws
