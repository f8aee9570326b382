// The label and result files of PASCAL VOC and COCO. A malformed one is refused with its name and line.
#pragma once

#include "tools/cli/average_precision.h"
#include "tools/cli/labelled_images.h"

namespace ws::cli {

struct ObjectSet {
  struct Image {
    std::string name;
    double width = 0, height = 0;  // As the labels state them, if they do.
    std::map<std::string, ObjectsOfImage> classes;
  };

  std::vector<Image> images;
  // COCO's numbers.
  std::map<int64_t, size_t> image_ids;
  std::map<int64_t, std::string> class_ids;
};

// `folder` has the XML files, or Annotations/ with them. An empty `split` stands for all.
ObjectSet read_voc_labels(const std::filesystem::path& folder, const std::string& split);
// A file for each class, CLASS.txt or ANYTHING_CLASS.txt, with lines of "IMAGE SCORE XMIN YMIN XMAX YMAX".
void add_voc_results(const std::filesystem::path& folder, ObjectSet& set);

ObjectSet read_coco_labels(const std::string& path);
void add_coco_results(const std::string& path, ObjectSet& set);

// The number of the line that the text's first `bytes` end on.
size_t line_at(std::string_view text, size_t bytes);

}  // namespace ws::cli
