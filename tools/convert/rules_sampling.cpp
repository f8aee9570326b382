// The operators that sample a map at the points of a grid, or pool regions of it.
#include <fmt/format.h>

#include <cmath>

#include "tools/convert/detection.h"

namespace ws::convert {
namespace {

// In whichever precision it has.
Value sampled_map(const Value& map) {
  require_supported(map.rank() == 4 && map.is_float(), "its input is {} {}, expected floats with 2 spatial axes",
                    name_of(map.stored.dtype), map.shape());
  return channels_last(map);
}

Value grid_sampled(const Call& call, const std::string& mode, const std::string& border) {
  return call.net.add({"grid_sample",
                       {sampled_map(call[0]), plain_f32(call[1], "the grid", 4)},
                       {{"mode", mode}, {"border", border}, {"align_corners", call.integer("align_corners", 0)}}});
}

// Before opset 20 the modes are "bilinear" and "bicubic".
Value grid_sample(const Call& call) {
  const std::string mode = call.text("mode", "linear");
  return grid_sampled(call, mode.starts_with("bi") ? mode.substr(2) : mode, call.text("padding_mode", "zeros"));
}

// With PyTorch's numbers for the modes.
Value grid_sampler(const Call& call) {
  return grid_sampled(call, std::array{"linear", "nearest", "cubic"}.at(call.integer("interpolation_mode", 0)),
                      std::array{"zeros", "border", "reflection"}.at(call.integer("padding_mode", 0)));
}

Value checked_rois(const Value& rois, int64_t columns) {
  require(rois.rank() == 2 && rois.shape()[1] == columns, "rois is {}, expected [K, {}]", rois.shape(), columns);
  return plain_f32(rois, "rois", 2);
}

Attributes align_attributes(const Call& call, const std::string& mode, bool aligned) {
  return {{"mode", mode},
          {"bins", Integers{call.integer("output_height", 1), call.integer("output_width", 1)}},
          {"spatial_scale", call.real("spatial_scale", 1)},
          {"sampling_ratio", call.integer("sampling_ratio", 0)},
          {"aligned", int64_t{aligned}}};
}

// Inputs: the map, boxes, and the image of each. The maximum is ONNX's own, of weighted corners.
Value align_indexed(const Call& call, bool averages, bool aligned) {
  require(call[2].kind == Kind::i64 && call[2].rank() == 1, "batch_indices is not a list of integers");
  const Value rois = concatenated({unsqueezed(stored_as(call[2], Kind::f32), {1}), checked_rois(call[1], 4)}, 1);
  return call.net.add({"roi",
                       {sampled_map(call[0]), plain(rois)},
                       align_attributes(call, averages ? "align" : "align_max_corner", aligned)});
}

Value roi_align(const Call& call) {
  const std::string coordinates =
      call.text("coordinate_transformation_mode", call.opset < 16 ? "output_half_pixel" : "half_pixel");
  return align_indexed(call, call.text("mode", "avg") == "avg", coordinates == "half_pixel");
}

Value tensorrt_roi_align(const Call& call) {
  return align_indexed(call, call.integer("mode", 1) != 0, call.integer("coordinate_transformation_mode", 1) != 0);
}

Value max_roi_pool(const Call& call) {
  return call.net.add({"roi",
                       {sampled_map(call[0]), checked_rois(call[1], 5)},
                       {{"mode", "max_pool"},
                        {"bins", call.integers("pooled_shape")},
                        {"spatial_scale", call.real("spatial_scale", 1)}}});
}

// mmcv's exporters write every attribute, and its runtimes differ in their defaults.
void require_sizes(const Call& call) {
  require(call.has("output_height") && call.has("output_width"), "it lacks output_height or output_width");
}

Value mmcv_roi_align(const Call& call) {
  require_sizes(call);
  require_at_most_inputs(call, 2);
  return call.net.add(
      {"roi",
       {sampled_map(call[0]), checked_rois(call[1], 5)},
       align_attributes(call, call.text("mode", "avg") == "avg" ? "align" : "align_max", call.integer("aligned", 1))});
}

Value mmcv_roi_align_rotated(const Call& call) {
  require_sizes(call);
  require_at_most_inputs(call, 2);
  Attributes attributes = align_attributes(call, "align_rotated", call.integer("aligned", 1));
  attributes["clockwise"] = call.integer("clockwise", 0);
  return call.net.add({"roi", {sampled_map(call[0]), checked_rois(call[1], 6)}, attributes});
}

Value mmcv_deform_roi_pool(const Call& call) {
  require_at_most_inputs(call, 3);
  const double ratio = call.real("sampling_ratio", 0);
  require(ratio == std::trunc(ratio) && std::abs(ratio) < 1 << 30, "sampling_ratio is {}, expected a whole number",
          ratio);
  const Integers bins{call.integer("pooled_height"), call.integer("pooled_width")};
  NodeRequest request{"roi",
                      {sampled_map(call[0]), checked_rois(call[1], 5)},
                      {{"mode", "deform_pool"},
                       {"bins", bins},
                       {"spatial_scale", call.real("spatial_scale", 1)},
                       {"sampling_ratio", static_cast<int64_t>(ratio)},
                       {"offset_scale", call.real("gamma", 0.1)}}};
  // mmcv also takes an empty tensor for none.
  if (const Value offsets = call.optional(2); offsets && (offsets.rank() == 4 || offsets.shape().count() > 0)) {
    const Shape expected{call[1].shape()[0], 2, bins[0], bins[1]};
    require(offsets.shape() == expected, "offset is {}, expected {}", offsets.shape(), expected);
    request.inputs.push_back(sampled_map(offsets));
    request.attributes["offsets"] = int64_t{1};
  }
  return call.net.add(request);
}

// A RoI of twice `finest` pixels, as a square, goes to the second level, one of four times that to the third, and so
// on.
Value pyramid_levels(const Value& sides, double finest, size_t levels) {
  require(finest > 0, "finest_scale is {}, expected a positive number", finest);
  std::vector<float> starts(levels, INFINITY);
  for (size_t level = 1; level < levels; ++level) starts[level - 1] = std::ldexp(1.0f, static_cast<int>(level));
  const Value reached = formula(
      fmt::format("multiply x0 x1; sqrt t0; divide t1 {}; add t2 1e-6; less_equal x2 t3", finest),
      {sliced(sides, 1, 0, 1), sliced(sides, 1, 1, 2), sides.net->floats({std::ssize(starts)}, starts)}, Kind::i64);
  return reduced(reached, "sum", {1});
}

// The columns after the image's. Unlike the single-level nodes, these keep a region from turning inside out, and a
// rotated one from being less than a pixel of its level.
Value pyramid_boxes(const Value& rois, bool rotated, double factor, double stride) {
  const Value first = sliced(rois, 1, 1, 3), second = sliced(rois, 1, 3, 5);
  if (rotated) {
    const Value sides =
        formula(fmt::format("multiply x0 {}; maximum t0 {}", factor > 0 ? factor : 1, stride), {second}, Kind::f32);
    return concatenated({first, sides, sliced(rois, 1, 5, 6)}, 1);
  }
  const auto edge = [&](const char* direction) {  // The sides count both of their ends.
    return formula(
        fmt::format("subtract x1 x0; add t0 1; multiply_add t1 {} -0.5; add x0 x1; multiply t3 0.5; {} t4 t2",
                    factor / 2, direction),
        {first, second}, Kind::f32);
  };
  const Value start = factor > 0 ? edge("subtract") : first, end = factor > 0 ? edge("add") : second;
  return concatenated({start, formula("maximum x0 x1", {start, end}, Kind::f32)}, 1);
}

// Inputs: the RoIs, and a map for each level. Every level pools all the RoIs, but sees those of the others as unused
// slots, which give zeros. So no size depends on the data.
Value multi_level_roi_align(const Call& call, bool rotated) {
  require_sizes(call);
  const Values inputs = call.inputs();
  const std::vector<float> strides = call.reals("featmap_strides");
  const size_t levels = inputs.size() - 1;
  require(levels > 0 && levels <= strides.size(), "it has {} maps and {} strides", levels, strides.size());
  const Value rois = checked_rois(inputs[0], rotated ? 6 : 5), images = sliced(rois, 1, 0, 1);
  const Value sides = rotated ? sliced(rois, 1, 3, 5)
                              : formula("subtract x0 x1", {sliced(rois, 1, 3, 5), sliced(rois, 1, 1, 3)}, Kind::f32);
  const Value level_of = pyramid_levels(sides, call.real("finest_scale", 56), levels);
  const char* mode = rotated ? "align_rotated" : call.integer("pool_mode", 0) != 0 ? "align" : "align_max";
  Attributes attributes = align_attributes(call, mode, call.integer("aligned", 0) != 0);
  attributes["sampling_ratio"] = call.integer("sampling_ratio", 2);
  attributes["clockwise"] = call.integer("clockwise", 0);
  Value sum, boxes;
  for (size_t level = 0; level < levels; ++level) {
    if (rotated || !boxes) boxes = pyramid_boxes(rois, rotated, call.real("roi_scale_factor", -1), strides[level]);
    const Value slots = formula(fmt::format("equal x0 {}; select t0 x1 -1", level), {level_of, images}, Kind::f32);
    attributes["spatial_scale"] = 1.0 / strides[level];
    const Value pooled =
        call.net.add({"roi", {sampled_map(inputs[level + 1]), plain(concatenated({slots, boxes}, 1))}, attributes});
    sum = sum ? formula("add x0 x1", {sum, pooled}, pooled.kind) : pooled;
  }
  return sum;
}

}  // namespace

Rules sampling_rules() {
  const std::string align = "output_height output_width sampling_ratio spatial_scale ";
  const std::string pyramid =
      "output_height output_width sampling_ratio roi_scale_factor finest_scale featmap_strides aligned ";
  const Rule sampler{"interpolation_mode=0|1|2 padding_mode=0|1|2 align_corners", one(grid_sampler), Flow::first};
  const Rule rotated{align + "aligned clockwise", one(mmcv_roi_align_rotated), Flow::first};
  // The maps come after the RoIs, which must stay in f32.
  const auto multi_level = [](const std::string& attributes, bool is_rotated) {
    return Rule{attributes, one([=](const Call& call) { return multi_level_roi_align(call, is_rotated); }), Flow::none};
  };
  Rules rules{
      {"GridSample",
       {"mode=linear|bilinear|nearest|cubic|bicubic padding_mode=zeros|border|reflection align_corners",
        one(grid_sample), Flow::first}},
      {"MaxRoiPool", {"pooled_shape spatial_scale", one(max_roi_pool), Flow::first}},
      {"RoiAlign",
       {align + "mode=avg|max coordinate_transformation_mode=half_pixel|output_half_pixel", one(roi_align),
        Flow::first}},
      {"mmcv::MMCVDeformRoIPool",
       {"pooled_height pooled_width spatial_scale gamma sampling_ratio", one(mmcv_deform_roi_pool), Flow::first}},
      {"mmcv::MMCVRoIAlignRotated", rotated},
      {"mmcv::MMCVRoiAlign", {align + "mode=avg|max aligned", one(mmcv_roi_align), Flow::first}},
      {"mmcv::grid_sampler", sampler},
      {"mmdeploy::MMCVMultiLevelRoiAlign", multi_level(pyramid + "pool_mode=0|1", false)},
      {"mmdeploy::MMCVMultiLevelRotatedRoiAlign", multi_level(pyramid + "clockwise=0|1", true)},
      {"mmdeploy::MMCVRoIAlignRotated", rotated},
      {"mmdeploy::grid_sampler", sampler},
  };
  add_plugin(rules, "ROIAlign_TRT",
             {align + "mode=0|1 coordinate_transformation_mode=0|1", one(tensorrt_roi_align), Flow::first});
  return rules;
}

}  // namespace ws::convert
