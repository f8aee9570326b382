#pragma once

#include <span>

#include "tools/cli/canvas.h"
#include "tools/cli/client.h"

namespace ws::cli {

// A command's model, with a context for finding objects or for segmenting.
class Recogniser {
 public:
  Recogniser(const Arguments& arguments, ws_task task);

  const std::vector<std::string>& labels() const { return labels_; }

  // Best first. Without `min_score`, the library's default.
  std::vector<ws_object> detect(const ws_image& image, std::optional<float> min_score);
  size_t capacity() const;
  std::vector<uint8_t> segment(const ws_image& image);

 private:
  Owned<ws_context> context_{nullptr, nullptr};
  std::vector<std::string> labels_;
};

// Light enough for black lettering.
Colour colour_of_class(size_t index);
std::vector<float> outline_of_box(std::span<const float, 4> box);
// Of labels on a picture of this size.
float lettering_height(const ws_image& image);

}  // namespace ws::cli
