#pragma once

#include <string>

#include "api/warpsight.h"

namespace ws::cli {

struct Thumbnail {
  int width, height;
  std::string data_url;  // Of a JPEG.
};

// `image` is RGB. Its longer side becomes `side`.
Thumbnail make_thumbnail(const ws_image& image, int side);

}  // namespace ws::cli
