#pragma once

#include <string_view>

#include "nets/image/decode.h"

namespace ws {

// EXIF's orientation, 1 to 8, of a JPEG or PNG file; 1 if it has none.
int exif_orientation(std::string_view file);
Image upright(Image stored, int orientation);

}  // namespace ws
