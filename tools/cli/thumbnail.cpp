#include "tools/cli/thumbnail.h"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <vector>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace ws::cli {
namespace {

std::string base64(const std::string& bytes) {
  namespace iterators = boost::archive::iterators;
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  return std::string(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size()))
      .append((3 - bytes.size() % 3) % 3, '=');
}

// Each new pixel is the mean of the old ones that it covers.
std::vector<uint8_t> shrunk(const ws_image& image, int64_t width, int64_t height) {
  std::vector<uint8_t> pixels;
  for (int64_t y = 0; y < height; ++y) {
    const int64_t top = y * image.height / height, bottom = std::max(top + 1, (y + 1) * image.height / height);
    for (int64_t x = 0; x < width; ++x) {
      const int64_t left = x * image.width / width, right = std::max(left + 1, (x + 1) * image.width / width);
      int64_t sums[3] = {};
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          for (int c = 0; c < 3; ++c) sums[c] += image.pixels[row * image.row_bytes + 3 * column + c];
        }
      }
      for (const int64_t sum : sums) pixels.push_back(static_cast<uint8_t>(sum / ((bottom - top) * (right - left))));
    }
  }
  return pixels;
}

}  // namespace

std::string encode_jpeg(const uint8_t* pixels, int width, int height, int quality) {
  std::string jpeg;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  };
  stbi_write_jpg_to_func(append, &jpeg, width, height, 3, pixels, quality);
  return jpeg;
}

Thumbnail make_thumbnail(const ws_image& image, int side) {
  constexpr int kQuality = 85;
  const int longer = std::max(image.width, image.height);
  const int width = std::max(1, image.width * side / longer), height = std::max(1, image.height * side / longer);
  const std::string jpeg = encode_jpeg(shrunk(image, width, height).data(), width, height, kQuality);
  return {width, height, "data:image/jpeg;base64," + base64(jpeg)};
}

}  // namespace ws::cli
