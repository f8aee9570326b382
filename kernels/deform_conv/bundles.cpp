#include "kernels/deform_conv/bundles.h"

#include <algorithm>
#include <vector>

#include "kernels/deform_conv/deform_conv.h"

namespace ws {

Bundles choose_bundles(const Device& device, const ConvParams& params, const Shape& weight) {
  require_valid(params.window);
  const Window& window = params.window;
  require(weight.rank() == 4 && weight.count() > 0 && weight.count() <= Shape::kMaxSize && weight[2] == window.y.size &&
              weight[3] == window.x.size,
          "weight is {}, expected [out, in / groups, {}, {}] with 1 to 2^30 values", weight, window.y.size,
          window.x.size);
  require(params.groups > 0 && weight[0] % params.groups == 0, "groups is {}, expected a divisor of the {} outputs",
          params.groups, weight[0]);
  const int outputs = static_cast<int>(weight[0] / params.groups), channels = static_cast<int>(weight[1]);

  // The narrowest CUDA tile, and two AVX-512 vectors.
  const int wide_enough = device.is_cuda() ? 64 : 32;
  constexpr int64_t kMaxBundledValues = 1 << 24;
  int joined = 1;
  for (int next = 2; joined * std::min(outputs, channels) < wide_enough && next <= params.groups &&
                     next * weight.count() <= kMaxBundledValues;
       ++next) {
    if (params.groups % next == 0) joined = next;
  }
  return {params.groups / joined, outputs * joined, channels * joined, outputs, channels, window.taps()};
}

Filter pack_deformable_filter(const Device& device, DType dtype, const ConvParams& params, const ConstView& weight,
                              const ConstView& bias) {
  const Bundles bundles = choose_bundles(device, params, weight.shape);
  if (is_depthwise(bundles)) return pack_filter(device, dtype, params, weight, bias, FilterUse::dense);
  if (bundles.count == params.groups) return pack_filter(device, dtype, params, weight, bias, FilterUse::deformable);

  require_tensor("weight", weight, DType::f32, weight.shape);
  const Shape shape{weight.shape[0], bundles.channels, weight.shape[2], weight.shape[3]};
  std::vector<float> bundled(shape.count());
  for (int output = 0; output < bundles.all_outputs(); ++output) {
    std::copy_n(weight.as<float>() + bundles.plain_index(output, 0, 0), bundles.group_channels * bundles.taps,
                bundled.data() + (int64_t{output} * bundles.channels + bundles.first_channel(output)) * bundles.taps);
  }
  return pack_filter(device, dtype, {params.window, bundles.count, params.activation},
                     {bundled.data(), DType::f32, shape}, bias, FilterUse::deformable);
}

}  // namespace ws
