// Deformable convolution, in each exporter's spelling.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/deform_conv/deform_conv.h"
#include "tools/convert/detection.h"

namespace ws::convert {
namespace {

struct Operands {
  Value map, weight, offsets, mask, bias;
};

// Some exporters leave the number of offset groups out, so it comes from the offsets. `offset_groups` names the
// attribute that must agree with them if it is there.
Value deformed(const Call& call, const Operands& operands, Attributes attributes, const std::string& offset_groups) {
  const Value map = feature_map(operands.map);
  require(operands.weight.rank() == 4, "its weights are {}, expected 4 dimensions", operands.weight.shape());
  const Integers kernel{operands.weight.shape()[2], operands.weight.shape()[3]};
  require(call.integers("kernel_shape", kernel) == kernel, "kernel_shape is not that of its weights, {}",
          operands.weight.shape());
  Values inputs{map};
  for (const Value& value : {operands.offsets, operands.mask}) {
    if (value)
      inputs.push_back(
          stored_as(channels_last(value), operands.offsets.is_float() ? operands.offsets.kind : Kind::f32));
  }
  if (operands.mask) attributes["mask"] = int64_t{1};
  Value result =
      call.net.add({"deform_conv", inputs, attributes, {{"weight", plain(operands.weight)}, {"bias", operands.bias}}});

  const Window window{{static_cast<int>(kernel[0])}, {static_cast<int>(kernel[1])}};
  const int groups = offset_group_count(inputs[1].stored.shape, window, static_cast<int>(map.shape()[1]));
  require(call.integer(offset_groups, groups) == groups, "{} is {}, but its offsets have {} groups", offset_groups,
          call.integer(offset_groups, groups), groups);
  const auto require_per_tap = [&](const char* name, const Value& value, int64_t count) {
    const Shape out = result.shape(), expected{out[0], count * groups * window.taps(), out[2], out[3]};
    require(!value || value.shape() == expected, "{} is {}, expected {}", name, value.shape(), expected);
  };
  require_per_tap("offset", operands.offsets, 2);
  require_per_tap("mask", operands.mask, 1);
  return result;
}

Value deform_conv(const Call& call) {
  require_supported(call[0].rank() == 4, "its input is {}, expected 2 spatial axes", call[0].shape());
  Attributes attributes = window_attributes(call, 2);
  attributes["groups"] = call.integer("group", 1);
  return deformed(call, {call[0], call[1], call[2], call.optional(4), call.optional(3)}, attributes, "offset_group");
}

// The attributes' names.
struct Spelling {
  std::string strides, pads, dilations, groups, offset_groups;

  std::string all() const { return fmt::format("{} {} {} {} {}", strides, pads, dilations, groups, offset_groups); }
};

// These nodes pad both ends of an axis alike. mmdeploy writes each amount twice: [height, height, width, width].
Integers symmetric_pads(const Call& call, const std::string& name) {
  const Integers pads = integer_or_list(call, name, {0, 0});
  const bool is_doubled = pads.size() == 4 && pads[0] == pads[1] && pads[2] == pads[3];
  require_supported(pads.size() == 2 || is_doubled, "{} is {}, expected [h, w] or [h, h, w, w]", name, pads);
  return {pads.front(), pads.back(), pads.front(), pads.back()};
}

// Inputs: the map, offsets and weights; or if `modulated`, the map, offsets, mask, weights and perhaps a bias.
Rule foreign_rule(const Spelling& names, bool modulated, const std::string& other_attributes = "") {
  return {names.all() + " " + other_attributes, one([=](const Call& call) {
            require_at_most_inputs(call, modulated ? 5 : 3);
            return deformed(call,
                            modulated ? Operands{call[0], call[3], call[1], call[2], call.optional(4)}
                                      : Operands{call[0], call[2], call[1]},
                            {{"strides", integer_or_list(call, names.strides, {1, 1})},
                             {"pads", symmetric_pads(call, names.pads)},
                             {"dilations", integer_or_list(call, names.dilations, {1, 1})},
                             {"groups", call.integer(names.groups, 1)}},
                            names.offset_groups);
          }),
          Flow::product};
}

}  // namespace

Rules deformable_rules() {
  const Spelling mmcv{"stride", "padding", "dilation", "groups", "deform_groups"};
  const Spelling openvino{"strides", "pads", "dilations", "groups", "deformable_groups"};
  const Spelling tensorrt{"stride", "padding", "dilation", "group", "deformable_group"};
  Rules rules{
      {"DeformConv", {"kernel_shape#2 strides dilations pads group offset_group", one(deform_conv), Flow::product}},
      // im2col_step only says how many images mmcv takes at a time.
      {"mmcv::MMCVDeformConv2d", foreign_rule(mmcv, false, "bias=0 im2col_step")},
      {"mmcv::MMCVModulatedDeformConv2d", foreign_rule(mmcv, true)},
      {"mmdeploy::MMCVDeformConv2d", foreign_rule(mmcv, false)},
      {"mmdeploy::MMCVModulatedDeformConv2d", foreign_rule(mmcv, true)},
      {"org.openvinotoolkit::DeformableConv2D", foreign_rule(openvino, false, "kernel_shape")},
  };
  add_plugin(rules, "ModulatedDeformConv2d", foreign_rule(tensorrt, true));
  return rules;
}

}  // namespace ws::convert
