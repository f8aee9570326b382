#include "kernels/core/window.h"

namespace ws {
namespace {

constexpr int kMaxWindowValue = 4096;

void require_in_range(const char* name, int value, int least) {
  require(value >= least && value <= kMaxWindowValue, "{} is {}, expected {} to {}", name, value, least,
          kMaxWindowValue);
}

int64_t windowed_extent(const char* name, int extent, const WindowAxis& axis, Rounding rounding) {
  const int slack = extent + axis.pad_before + axis.pad_after - axis.reach();
  const int rounded = rounding == Rounding::up ? slack + axis.stride - 1 : slack;
  require(extent > 0 && rounded >= 0, "input {} is {}, expected at least {}", name, extent,
          greater(1, extent - rounded));
  const int last = rounded / axis.stride;
  // As in PyTorch and ONNX, rounding up never adds a window that starts beyond the input.
  return rounding == Rounding::up && axis.origin(last) >= extent ? last : last + 1;
}

}  // namespace

Window padded_for(const Shape& input, Window window, Padding padding) {
  if (padding == Padding::given) return window;
  require_valid(window);
  const auto pad = [&](WindowAxis& axis, int extent) {
    require(axis.pad_before == 0 && axis.pad_after == 0, "padding is {} and {}, expected 0 where it is automatic",
            axis.pad_before, axis.pad_after);
    const int total = greater(0, (ceil_div(extent, axis.stride) - 1) * axis.stride + axis.reach() - extent);
    axis.pad_before = padding == Padding::same_upper ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad_before;
  };
  const MapSize map = map_size("input", input);
  pad(window.y, map.height);
  pad(window.x, map.width);
  return window;
}

bool is_pointwise(const Window& window) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  return plain(window.y) && plain(window.x);
}

void require_valid(const Window& window) {
  for (const WindowAxis& axis : {window.y, window.x}) {
    require_in_range("kernel size", axis.size, 1);
    require_in_range("stride", axis.stride, 1);
    require_in_range("dilation", axis.dilation, 1);
    require_in_range("padding", axis.pad_before, 0);
    require_in_range("padding", axis.pad_after, 0);
  }
}

Shape windowed_shape(const Shape& input, const Window& window, int64_t channels, Rounding rounding) {
  require_valid(window);
  const MapSize map = map_size("input", input);
  return {map.batch, windowed_extent("height", map.height, window.y, rounding),
          windowed_extent("width", map.width, window.x, rounding), channels};
}

}  // namespace ws
