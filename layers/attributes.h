// Attributes that several layers share.
#pragma once

#include "kernels/core/epilogue.h"
#include "kernels/core/window.h"
#include "kernels/nms/nms.h"
#include "runtime/layer.h"

namespace ws {

inline Activation read_activation(NodeReader& node) {
  return node.choice<Activation>("activation", {"identity", "relu", "relu6", "sigmoid", "hard_swish", "silu", "gelu"});
}

inline Padding read_padding(NodeReader& node) {
  return node.choice<Padding>("padding", {"explicit", "same_upper", "same_lower"});
}

inline Window read_unchecked_window(NodeReader& node, int64_t height, int64_t width) {
  const std::vector<int> strides = node.integers("strides", {1, 1}), dilations = node.integers("dilations", {1, 1});
  const std::vector<int> pads = node.integers("pads", {0, 0, 0, 0});  // Top, left, bottom, right.
  return {{static_cast<int>(height), strides[0], dilations[0], pads[0], pads[2]},
          {static_cast<int>(width), strides[1], dilations[1], pads[1], pads[3]}};
}

inline BoxForm read_box_form(NodeReader& node) {
  return node.choice<BoxForm>(
      "form", {"corners", "inclusive_corners", "unordered_corners", "rotated", "rotated_clockwise", "quadrilateral"});
}

inline Window read_window(NodeReader& node, int64_t height, int64_t width) {
  const Window window = read_unchecked_window(node, height, width);
  require_valid(window);
  return window;
}

}  // namespace ws
