#pragma once

#include <string>

#include "api/warpsight.h"

namespace ws::cli {

struct Thumbnail {
  int width, height;
  std::string data_url;  // Of a JPEG.
};

// From RGB rows with no gap between them.
std::string encode_jpeg(const uint8_t* pixels, int width, int height, int quality);

// `image` is RGB. Its longer side becomes `side`.
Thumbnail make_thumbnail(const ws_image& image, int side);

}  // namespace ws::cli
