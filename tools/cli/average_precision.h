// The measures of PASCAL VOC and COCO, for one class.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

namespace ws::cli {

struct Box {
  double x, y, width, height;
};

struct TrueObject {
  Box box;
  double area;       // COCO's, which is that of the object's outline.
  bool is_optional;  // VOC's "difficult" or COCO's "iscrowd": finding it is neither right nor wrong.
};

struct FoundObject {
  Box box;
  double score;
};

// One class in one image. Equal scores rank in the order of the images, and then in that of `found`.
struct ObjectsOfImage {
  std::vector<TrueObject> truths;
  std::vector<FoundObject> found;
};

struct VocScores {
  size_t truths;
  double area, eleven_points;  // The average precision as from 2010, and as in 2007.
};

// Nothing, if there is nothing to find.
std::optional<VocScores> voc_scores(const std::vector<ObjectsOfImage>& images, double iou_threshold);

inline constexpr std::array kCocoMeasures{"ap",      "ap50",     "ap75",      "ap_small", "ap_medium", "ap_large",
                                          "ar_top1", "ar_top10", "ar_top100", "ar_small", "ar_medium", "ar_large"};

// A measure is left out if there is nothing of its size to find.
std::array<std::optional<double>, kCocoMeasures.size()> coco_scores(const std::vector<ObjectsOfImage>& images);

}  // namespace ws::cli
