#include "kernels/preprocess/image_view.h"

#include <cmath>

#include "kernels/core/error.h"

namespace ws {

void require_image_size(int64_t height, int64_t width) {
  require(height > 0 && width > 0 && height <= kMaxImageSide && width <= kMaxImageSide,
          "image is {}x{}, expected sides from 1 to {}", width, height, kMaxImageSide);
}

void require_valid(const ImageView& image) {
  require(image.pixels, "image has null pixels");
  require_image_size(image.height, image.width);
  require(image.row_bytes >= int64_t{image.width} * image.pixel_bytes(),
          "image rows are {} bytes apart, expected at least {}", image.row_bytes, image.width * image.pixel_bytes());
}

ImageView cropped(const ImageView& image, const float* box) {
  const auto edge = [](float position, int extent) {
    return static_cast<int>(std::fmin(std::fmax(std::round(position), 0.0f), static_cast<float>(extent)));
  };
  const int left = edge(box[0], image.width), top = edge(box[1], image.height);
  const int right = edge(box[2], image.width), bottom = edge(box[3], image.height);
  require(box[0] < box[2] && box[1] < box[3] && left < right && top < bottom,
          "the box {},{},{},{} holds no pixel of the {}x{} image; expected x1,y1,x2,y2", box[0], box[1], box[2], box[3],
          image.width, image.height);
  return {image.pixels + top * image.row_bytes + int64_t{left} * image.pixel_bytes(), bottom - top, right - left,
          image.row_bytes, image.format};
}

}  // namespace ws
