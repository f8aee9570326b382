// PNG files whose pixels are class numbers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ws::cli {

struct Mask {
  int width = 0, height = 0;
  std::vector<uint16_t> labels;
};

// Palette indices, or grey values of any depth as they are stored. Colours are refused, unless they are all grey.
Mask read_mask(const std::string& path);
// With a palette, so that it can be looked at: class 0 is black.
void write_mask(const std::string& path, int width, int height, const std::vector<uint8_t>& labels);

}  // namespace ws::cli
