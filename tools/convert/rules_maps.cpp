// The operators that slide a window over a map, or resample it. One with a single spatial axis gets a height of 1.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/formula/elements.h"
#include "tools/convert/call.h"

namespace ws::convert {
namespace {

int spatial_axes(const Value& map) {
  require_supported((map.rank() == 3 || map.rank() == 4) && map.is_float(),
                    "its input is {} {}, expected floats with 1 or 2 spatial axes", name_of(map.stored.dtype),
                    map.shape());
  return map.rank() - 2;
}

Value with_height(const Value& map) { return map.rank() == 3 ? unsqueezed(map, {2}) : map; }
Value with_rank_of(const Value& source, const Value& map) { return source.rank() == 3 ? squeezed(map, {2}) : map; }

// An attribute with `per_axis` values for each spatial axis. A height that is not there gets `neutral`.
Integers spatial_list(const Call& call, const std::string& name, int axes, int64_t neutral, size_t per_axis = 1) {
  Integers values = call.integers(name, Integers(per_axis * axes, neutral));
  require(values.size() == per_axis * axes, "{} is {}, expected {} values", name, values, per_axis * axes);
  for (size_t i = 0; axes == 1 && i < per_axis; ++i) values.insert(values.begin() + 2 * static_cast<int>(i), neutral);
  return values;
}

Value convolution(const Call& call, const std::string& op, Attributes attributes) {
  const int axes = spatial_axes(call[0]);
  require(call[1].rank() == call[0].rank(), "its weights are {}, for an input of {}", call[1].shape(), call[0].shape());
  const Value weight = plain(with_height(call[1]));
  require(!call.has("kernel_shape") ||
              spatial_list(call, "kernel_shape", axes, 1) == Integers{weight.shape()[2], weight.shape()[3]},
          "kernel_shape is not that of its weights, {}", call[1].shape());
  attributes.merge(window_attributes(call, axes));
  if (attributes.contains("output_size")) attributes.erase("pads");  // By ONNX's rule, the size decides them.
  attributes["groups"] = call.integer("group", 1);
  return with_rank_of(
      call[0],
      call.net.add(
          {op, {feature_map(with_height(call[0]))}, attributes, {{"weight", weight}, {"bias", call.optional(2)}}}));
}

Value conv_transpose(const Call& call) {
  const int axes = spatial_axes(call[0]);
  Attributes attributes{{"output_padding", spatial_list(call, "output_padding", axes, 0)}};
  if (call.has("output_shape")) attributes["output_size"] = spatial_list(call, "output_shape", axes, 1);
  return convolution(call, "conv_transpose", attributes);
}

Value pool(const Call& call, const Value& input, const std::string& mode) {
  const int axes = spatial_axes(input);
  require(call.has("kernel_shape"), "attribute kernel_shape is missing");
  Attributes attributes = window_attributes(call, axes);
  attributes.insert({{"kernel", spatial_list(call, "kernel_shape", axes, 1)}, {"mode", mode}});
  // With auto_pad, the rounding makes no difference to the size.
  if (call.integer("ceil_mode", 0) != 0 && call.text("auto_pad", "NOTSET") == "NOTSET") attributes["rounding"] = "up";
  return with_rank_of(input, call.net.add({"pool", {channels_last(with_height(input))}, attributes}));
}

Value average_pool(const Call& call) {
  return pool(call, call[0], call.integer("count_include_pad", 0) != 0 ? "average_with_padding" : "average");
}

// The scales or the sizes, with an entry for every axis.
Value resize_target(const Call& call) {
  if (call.has("scales")) return call.net.floats({std::ssize(call.reals("scales"))}, call.reals("scales"));
  if (call.op == "Upsample" || call.opset < 11) return call[1];
  const bool by_scales = call.optional(2) && call[2].shape().count() > 0;
  require(!by_scales || !call.optional(3) || call[3].shape().count() == 0, "it has both scales and sizes");
  const Value& given = call[by_scales ? 2 : 3];
  if (!call.has("axes")) return given;
  const int rank = call[0].rank();
  const Value unchanged = by_scales ? call.net.floats({rank}, std::vector<float>(rank, 1)) : shape_of(call[0]);
  const Integers axes = call.integers("axes");
  require(given.shape() == Shape{std::ssize(axes)}, "it has {} values for the axes {}", given.shape(), axes);
  Integers places = axes_from(0, rank);
  for (int64_t i = 0; i < std::ssize(axes); ++i) places[call[0].axis(axes[i])] = rank + i;
  return picked(concatenated({unchanged, given}, 0), places);
}

Value resize(const Call& call) {
  const int axes = spatial_axes(call[0]);
  Value target = resize_target(call);
  require_supported(target.known != Known::when_run, "its scales or sizes come from the data");
  require(target.shape() == Shape{call[0].rank()}, "it has {} scales or sizes for {}", target.shape(), call[0].shape());
  // TensorFlow's channels come last, which shows in the example as a second axis that changes.
  const auto second = read_element<double>(target.stored.values, target.stored.dtype, 1);
  const bool is_channels_last = axes == 2 && second != static_cast<double>(target.is_float() ? 1 : call[0].shape()[1]);
  if (target.is_float() && call.text("coordinate_transformation_mode", "") == "align_corners") {
    const Value is_whole = formula("multiply x0 x1; floor t0; equal t0 t1", {shape_of(call[0]), target}, Kind::i64);
    target =
        guarded(target, reduced(is_whole, "min", {0}),
                "its scales give a fractional size, for which ONNX and ONNX Runtime align the corners differently");
  }
  if (axes == 1) {
    const Value unit = target.is_float() ? call.net.floats({1}, {1}) : call.net.list({1});
    target = picked(concatenated({target, unit}, 0), {0, 1, 3, 2});
  }
  const Value map = is_channels_last ? plain(call[0]) : channels_last(with_height(call[0]));
  const bool is_old = call.op == "Upsample" || call.opset < 11;
  const std::string mode = call.text("mode", "nearest");
  Attributes attributes{
      {"mode", mode == "linear" ? "bilinear" : mode},
      {"coordinates", call.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel")},
      {"rounding", call.text("nearest_mode", is_old ? "simple" : "round_prefer_floor")},
      {"cubic_a", call.real("cubic_coeff_a", -0.75)},
      {"exclude_outside", call.integer("exclude_outside", 0)}};
  return with_rank_of(call[0], call.net.add({"resize", {map, in_stored_order(target, map)}, attributes}));
}

}  // namespace

Attributes window_attributes(const Call& call, int spatial_axes) {
  Attributes attributes{{"strides", spatial_list(call, "strides", spatial_axes, 1)},
                        {"dilations", spatial_list(call, "dilations", spatial_axes, 1)}};
  const Integers pads = spatial_list(call, "pads", spatial_axes, 0, 2);
  const std::string automatic = call.text("auto_pad", "NOTSET");
  if (automatic == "NOTSET" || automatic.empty()) {
    attributes["pads"] = pads;
  } else {
    require(pads == Integers(4, 0), "it has both pads and auto_pad");
    if (automatic != "VALID") attributes["padding"] = automatic == "SAME_UPPER" ? "same_upper" : "same_lower";
  }
  return attributes;
}

Rules map_rules() {
  const std::string window = "kernel_shape#2 strides dilations pads auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER| ";
  return {
      {"AveragePool", {window + "ceil_mode count_include_pad", one(average_pool)}},
      {"Conv", {window + "group", one([](const Call& call) { return convolution(call, "conv", {}); }), Flow::product}},
      {"ConvTranspose", {window + "group output_padding output_shape", one(conv_transpose), Flow::product}},
      // storage_order is that of the indices, which are refused if anything reads them.
      {"MaxPool",
       {window + "ceil_mode storage_order", one([](const Call& call) { return pool(call, call[0], "max"); })}},
      // extrapolation_value is for tf_crop_and_resize alone.
      {"Resize",
       {"mode=nearest|linear|cubic nearest_mode cubic_coeff_a exclude_outside axes extrapolation_value antialias=0 "
        "keep_aspect_ratio_policy=stretch coordinate_transformation_mode=half_pixel|half_pixel_symmetric|"
        "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn",
        one(resize), Flow::first}},
      {"Upsample", {"mode=nearest|linear|bilinear scales", one(resize), Flow::first}},
  };
}

}  // namespace ws::convert
