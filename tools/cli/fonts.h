#pragma once

#include <stb_truetype.h>

#include <string_view>
#include <vector>

#include "runtime/file.h"

namespace ws::cli {

// How much of each pixel a line of text covers, from 0 to 255.
struct Lettering {
  int width, height;
  std::vector<uint8_t> coverage;
};

// Those of the usual system fonts that are installed. Each character comes from the first that has it.
class Fonts {
 public:
  Fonts();

  bool empty() const { return faces_.empty(); }
  Lettering set(std::string_view utf8, int height) const;

 private:
  struct Face {
    SharedBytes file;
    stbtt_fontinfo info;
  };

  std::vector<Face> faces_;
};

}  // namespace ws::cli
