#pragma once

#include <memory>
#include <span>

#include "kernels/preprocess/image_view.h"

namespace ws {

// Upright RGB, with no gaps between rows.
struct Image {
  std::shared_ptr<uint8_t[]> pixels;
  int height, width;

  ImageView view() const { return {pixels.get(), height, width, int64_t{3} * width, PixelFormat::rgb}; }
};

inline constexpr int64_t kMaxImagePixels = 250'000'000;

// JPEG, PNG, BMP or GIF (its first frame), known by its contents. It is turned as its EXIF data says, and
// transparent parts are laid over white.
Image decode_image(std::span<const std::byte> file);

}  // namespace ws
