#include <numeric>

#include "kernels/conv_transpose/conv_transpose.h"

namespace ws {
namespace {

// The taps that land on a phase, in the order of the inputs that they read.
std::vector<int> taps_of(const WindowAxis& axis, int phase) {
  std::vector<int> taps;
  for (int tap = axis.size - 1; tap >= 0; --tap) {
    if (tap * axis.dilation % axis.stride == phase) taps.push_back(tap);
  }
  return taps;
}

std::vector<Phases> phases_of(const WindowAxis& axis, bool merged) {
  std::vector<Phases> all;
  for (int phase = 0; phase < axis.stride; ++phase) {
    const std::vector<int> taps = taps_of(axis, phase);
    const Phases own{phase, 1, static_cast<int>(taps.size()), taps.empty() ? 0 : taps[0] * axis.dilation / axis.stride};
    if (merged && phase > 0 && all.back().taps == own.taps && all.back().lag == own.lag) {
      ++all.back().count;
    } else {
      all.push_back(own);
    }
  }
  return all;
}

// Phases without taps get one of zero, and so the bias.
WindowAxis window_of(const WindowAxis& axis, const Phases& phases) {
  return {std::max(phases.taps, 1), 1, axis.dilation / std::gcd(axis.dilation, axis.stride)};
}

PhaseFilter pack_part(const Device& device, DType dtype, const ConvTransposeParams& params, const Phases& ys,
                      const Phases& xs, const ConstView& weight, const ConstView& bias) {
  const Window& whole = params.window;
  const Window window{window_of(whole.y, ys), window_of(whole.x, xs)};
  const int64_t channels = weight.shape[0] / params.groups, columns = weight.shape[1], phases = ys.count * xs.count;
  const Shape shape{params.groups * phases * columns, channels, window.y.size, window.x.size};
  require(shape.count() <= Shape::kMaxSize, "the phases need weights of {}, expected at most 2^30 values", shape);
  std::vector<float> weights(shape.count()), biases(shape[0]);
  for (int phase = 0; phase < phases; ++phase) {
    std::vector<int> taps;
    const std::vector<int> across = taps_of(whole.x, xs.first + phase % xs.count);
    for (const int y : taps_of(whole.y, ys.first + phase / xs.count)) {
      for (const int x : across) taps.push_back(y * whole.x.size + x);
    }
    for (int64_t output = 0; output < params.groups * columns; ++output) {
      const int64_t group = output / columns, column = output % columns;
      const int64_t row = (group * phases + phase) * columns + column;
      if (bias.data) biases[row] = bias.as<float>()[output];
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float* source = weight.as<float>() + ((group * channels + channel) * columns + column) * whole.taps();
        float* target = weights.data() + (row * channels + channel) * window.taps();
        for (const int tap : taps) *target++ = source[tap];
      }
    }
  }
  return {ys, xs,
          pack_filter(device, dtype, {window, params.groups, params.activation}, {weights.data(), DType::f32, shape},
                      {biases.data(), DType::f32, {shape[0]}})};
}

void require_valid_axis(const ConvTransposeParams& params, const WindowAxis& axis, int extra, int size) {
  constexpr int kMost = 4096;
  require_valid({{axis.size, axis.stride, axis.dilation}, {}});
  require(axis.stride <= kMaxTransposedStride, "stride is {}, expected at most {}", axis.stride, kMaxTransposedStride);
  for (const int pad : {axis.pad_before, axis.pad_after}) {
    require(pad >= -kMost && pad <= kMost, "padding is {}, expected {} to {}", pad, -kMost, kMost);
    require(pad == 0 || (params.padding == Padding::given && size == 0),
            "padding is {}, expected 0 where it follows from the output's size", pad);
  }
  require(extra >= 0 && extra <= kMost, "output padding is {}, expected 0 to {}", extra, kMost);
  require(size >= 0 && size <= Shape::kMaxSize, "output size is {}, expected 1 to 2^30, or 0 for none", size);
}

}  // namespace

TransposedFilter pack_transposed_filter(const Device& device, DType dtype, const ConvTransposeParams& params,
                                        const ConstView& weight, const ConstView& bias) {
  const Window& window = params.window;
  require_valid_axis(params, window.y, params.extra_y, params.height);
  require_valid_axis(params, window.x, params.extra_x, params.width);
  const Shape& shape = weight.shape;
  require(shape.rank() == 4 && shape.count() > 0 && shape.count() <= Shape::kMaxSize,
          "weight is {}, expected [in, out / groups, height, width] with at most 2^30 values", shape);
  require_tensor("weight", weight, DType::f32, {shape[0], shape[1], window.y.size, window.x.size});
  require(params.groups > 0 && shape[0] % params.groups == 0, "groups is {}, expected a divisor of the {} inputs",
          params.groups, shape[0]);
  TransposedFilter filter{params, static_cast<int>(shape[1] * params.groups), {}};
  if (bias.data) require_tensor("bias", bias, DType::f32, {filter.out_channels});
  // A depthwise phase stays depthwise only on its own. On the CPU, one phase down makes whole lines of the output.
  const bool depthwise = params.groups > 1 && shape[0] == params.groups && shape[1] == 1;
  for (const Phases& ys : phases_of(window.y, !depthwise && device.is_cuda())) {
    for (const Phases& xs : phases_of(window.x, !depthwise)) {
      filter.parts.push_back(pack_part(device, dtype, params, ys, xs, weight, bias));
    }
  }
  return filter;
}

}  // namespace ws
