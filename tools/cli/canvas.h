// --draw: results painted onto copies of their photos.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "api/warpsight.h"

namespace ws::cli {

struct Colour {
  uint8_t red, green, blue;
};

class Fonts;

// One shape of a picture.
struct Mark {
  std::vector<float> outline;  // x1, y1, x2, y2, ...: closed, and clockwise.
  std::string label;           // It stands on the first edge.
  float label_height;
  Colour colour;
};

// Files named after photos: STEM and the ending, or STEM-2 and the ending if that comes again. Before anything is
// written, it refuses to replace one of the photos, or a file of another kind.
class OutputFolder {
 public:
  OutputFolder(const std::string& folder, const std::string& ending, std::span<const std::string> photos);

  const std::string& path_for(const std::string& photo_path) const { return paths_.at(photo_path); }

 private:
  std::map<std::string, std::string> paths_;
};

// A folder of pictures, each named STEM-SUFFIX.jpg.
class Drawings {
 public:
  Drawings(const std::string& folder, const std::string& suffix, std::span<const std::string> photos);
  ~Drawings();

  // `image` is RGB.
  void draw(const std::string& photo_path, const ws_image& image, std::span<const Mark> marks);

 private:
  OutputFolder folder_;
  std::unique_ptr<Fonts> fonts_;
};

}  // namespace ws::cli
