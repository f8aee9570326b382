#include "kernels/resize/resize.h"

#include <fmt/format.h>

#include "layers/map_layers.h"

namespace ws {
namespace {

ResizeParams read_resize_params(NodeReader& node) {
  constexpr int kCubic = 3;
  const int mode = node.choice<int>("mode", {"nearest", "bilinear", "bilinear_align_corners", "cubic"});
  ResizeParams params = mode == kCubic ? ResizeParams{Interpolation::cubic, ResizeCoordinates::half_pixel}
                                       : resize_params(static_cast<ResizeMode>(mode));
  if (node.has("coordinates")) {
    params.coordinates =
        node.choice<ResizeCoordinates>("coordinates", {"asymmetric", "half_pixel", "half_pixel_symmetric",
                                                       "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn"});
  }
  params.exact = params.exact && !node.has("coordinates") && node.input_count() == 1;
  params.rounding =
      node.choice<ResizeRounding>("rounding", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil", "simple"});
  params.cubic_a = static_cast<float>(node.real("cubic_a", params.cubic_a));
  params.exclude_outside = node.integer("exclude_outside", 0) != 0;
  return params;
}

// The product is rounded to fp32 first, as in ONNX Runtime.
int64_t scaled_extent(int extent, float scale) {
  const float scaled = static_cast<float>(extent) * scale;
  require(scale > 0 && scaled <= Shape::kMaxSize, "scale is {}, expected a positive one that gives at most 2^30 pixels",
          scale);
  return static_cast<int64_t>(scaled);
}

// Inputs: the map; optionally its new sizes (i64 [4]) or its scales (f32 [4]), in the map's order of axes.
class ResizeLayer final : public SingleOutputLayer {
 public:
  explicit ResizeLayer(NodeReader& node) : params_(read_resize_params(node)) {
    if (node.input_count() == 2) return;
    node.require_inputs(1);
    scales_ = node.integers("scales", {1, 1});
    require(scales_[0] > 0 && scales_[1] > 0, "scales are {} and {}, expected at least 1", scales_[0], scales_[1]);
  }

  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const MapSize map = map_size("input", inputs[0].shape);
    const auto resized = [&](int64_t height, int64_t width) {
      return TensorType{inputs[0].dtype, {map.batch, height, width, map.channels}};
    };
    if (inputs.size() == 1) return resized(int64_t{map.height} * scales_[0], int64_t{map.width} * scales_[1]);
    const TensorType& given = inputs[1];
    require(given.values && given.shape == Shape{4} && (given.dtype == DType::i64 || given.dtype == DType::f32),
            "the second input is {} {}, expected i64 [4] sizes or f32 [4] scales that are known beforehand",
            name_of(given.dtype), given.shape);
    if (given.dtype == DType::i64) {
      const auto* sizes = static_cast<const int64_t*>(given.values);
      require(sizes[0] == map.batch && sizes[3] == map.channels,
              "sizes are {}, expected the batch and the channels of {}", fmt::join(sizes, sizes + 4, ", "),
              inputs[0].shape);
      return resized(sizes[1], sizes[2]);
    }
    const auto* scales = static_cast<const float*>(given.values);
    require(scales[0] == 1 && scales[3] == 1, "scales are {}, expected 1 for the batch and the channels",
            fmt::join(scales, scales + 4, ", "));
    return resized(scaled_extent(map.height, scales[1]), scaled_extent(map.width, scales[2]));
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    ResizeParams params = params_;
    if (inputs.size() == 2 && inputs[1].dtype == DType::f32) {
      params.scale_y = inputs[1].as<float>()[1];
      params.scale_x = inputs[1].as<float>()[2];
    }
    resize(queue, params, inputs[0], output);
  }

 private:
  ResizeParams params_;
  std::vector<int> scales_;
};

}  // namespace

std::unique_ptr<Layer> make_resize(NodeReader& node) { return std::make_unique<ResizeLayer>(node); }

}  // namespace ws
