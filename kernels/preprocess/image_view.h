#pragma once

#include <cstdint>

#include "kernels/core/arithmetic.h"

namespace ws {

// The values are those of ws_pixel_format in the C API. A fourth byte is ignored.
enum class PixelFormat { rgb, bgr, rgbx, bgrx, grey };

// 8-bit pixels that someone else owns.
struct ImageView {
  const uint8_t* pixels;
  int height, width;
  int64_t row_bytes;
  PixelFormat format;

  WS_HOST_DEVICE int pixel_bytes() const {
    return format == PixelFormat::grey ? 1 : format <= PixelFormat::bgr ? 3 : 4;
  }
  // Where red (0), green (1) or blue (2) lies within a pixel.
  WS_HOST_DEVICE int byte_of(int colour) const {
    if (format == PixelFormat::grey) return 0;
    return format == PixelFormat::bgr || format == PixelFormat::bgrx ? 2 - colour : colour;
  }
};

inline constexpr int kMaxImageSide = 65535;

void require_image_size(int64_t height, int64_t width);
void require_valid(const ImageView& image);
// The part within `box` (x1, y1, x2, y2), which is rounded to whole pixels and cut to the image.
ImageView cropped(const ImageView& image, const float* box);

}  // namespace ws
