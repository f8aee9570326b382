#pragma once

#include <map>
#include <span>

#include "api/warpsight.h"
#include "runtime/file.h"

namespace ws::cli {

// One HTML file with a row for each query. It holds its thumbnails, each once, so it can be sent on by itself.
class ResultsPage {
 public:
  ResultsPage(const std::string& path, size_t indexed_images);

  // `box` may be null.
  void add(const std::string& query, const ws_image& image, const float* box, std::span<const ws_hit> hits);
  void commit();

 private:
  // Each returns the markup that shows the picture.
  std::string define_picture(const ws_image& image, const float* box);
  const std::string& picture_of(const std::string& path);

  AtomicFile file_;
  int pictures_ = 0;
  std::map<std::string, std::string> markup_by_path_;
};

}  // namespace ws::cli
