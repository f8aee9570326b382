// The sliding window of convolution and pooling.
#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/core/shape.h"

namespace ws {

struct WindowAxis {
  int size = 1, stride = 1, dilation = 1, pad_before = 0, pad_after = 0;

  WS_HOST_DEVICE int origin(int output_index) const { return output_index * stride - pad_before; }
  WS_HOST_DEVICE int reach() const { return (size - 1) * dilation + 1; }
};

// The taps [first, end) of one window that fall on the input.
struct TapRange {
  int first, end;
};

WS_HOST_DEVICE TapRange taps_inside(const WindowAxis& axis, int output_index, int extent) {
  const int origin = axis.origin(output_index);
  return {origin >= 0 ? 0 : ceil_div(-origin, axis.dilation),
          origin + axis.reach() <= extent ? axis.size : ceil_div(greater(extent - origin, 0), axis.dilation)};
}

struct Window {
  WindowAxis y, x;

  WS_HOST_DEVICE int taps() const { return y.size * x.size; }
};

inline Window square_window(int size, int stride = 1, int pad = 0, int dilation = 1) {
  return {{size, stride, dilation, pad, pad}, {size, stride, dilation, pad, pad}};
}

// What becomes of a last window that hangs over the padded edge.
enum class Rounding { down, up };

// As ONNX's auto_pad: the last two pad to ceil(input / stride) outputs, with an odd pixel after or before the input.
enum class Padding { given, same_upper, same_lower };

// The window with the padding that this input needs.
Window padded_for(const Shape& input, Window window, Padding padding);
// Whether each output pixel reads just the input pixel in its own place.
bool is_pointwise(const Window& window);

void require_valid(const Window& window);
Shape windowed_shape(const Shape& input, const Window& window, int64_t channels, Rounding rounding = Rounding::down);

struct Pixel {
  int image, y, x;
};

// `index` counts pixels through the whole batch.
WS_HOST_DEVICE Pixel pixel_at(int index, const MapSize& map) {
  const int line = index / map.width;
  return {line / map.height, line % map.height, index % map.width};
}

// Steps to the next pixel, without pixel_at's divisions.
WS_HOST_DEVICE void advance(Pixel& pixel, const MapSize& map) {
  if (++pixel.x < map.width) return;
  pixel.x = 0;
  if (++pixel.y < map.height) return;
  pixel.y = 0;
  ++pixel.image;
}

WS_HOST_DEVICE int64_t pixel_count(const MapSize& map) { return int64_t{map.batch} * map.height * map.width; }

WS_HOST_DEVICE int64_t element_offset(const MapSize& map, int image, int y, int x) {
  return ((int64_t{image} * map.height + y) * map.width + x) * map.channels;
}

WS_HOST_DEVICE bool inside(int position, int extent) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(extent);
}

}  // namespace ws
