#include <fmt/core.h>

#include <algorithm>

#include "kernels/core/error.h"
#include "tools/cli/labelled_images.h"
#include "tools/cli/masks.h"
#include "tools/cli/recogniser.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kIgnored = 255;

// By the image's name: STEM.png, STEM_mask.png, or STEM-labels.png as `segment` writes.
std::map<std::string, fs::path> masks_in(const fs::path& folder) {
  std::map<std::string, fs::path> masks;
  for (const fs::path& path : files_in(folder, ".png")) {
    std::string name = path.stem();
    for (const std::string_view ending : {"-labels", "_mask"}) {
      if (name.ends_with(ending)) name.resize(name.size() - ending.size());
    }
    require(masks.emplace(name, path).second, "{} has two masks for {}", folder.string(), name);
  }
  return masks;
}

class PixelCounts {
 public:
  // Without names, the classes go by their numbers.
  PixelCounts(std::vector<std::string> names, bool is_binary)
      : names_(std::move(names)), is_binary_(is_binary), classes_(names_.empty() ? kIgnored + 1 : names_.size()) {
    require(!is_binary || names_.size() <= 2, "--binary is for two classes, and the model has {}", names_.size());
  }

  void add(const std::string& truth_path, const Mask& found) {
    const Mask truth = read_mask(truth_path);
    require(truth.width == found.width && truth.height == found.height, "it is {}x{}, and {} is {}x{}", found.width,
            found.height, truth_path, truth.width, truth.height);
    for (size_t pixel = 0; pixel < truth.labels.size(); ++pixel) {
      const size_t wanted = class_of(truth.labels[pixel]), given = class_of(found.labels[pixel]);
      has_ignored_ |= wanted == kIgnored;
      if (wanted == kIgnored) continue;
      if (std::max(wanted, given) >= classes_.size()) {
        fail(ErrorCode::bad_file, "{}row {} has the value {}, expected a class under {} or 255 (see --binary)",
             wanted > given ? truth_path + ": " : "", pixel / truth.width, std::max(wanted, given), classes_.size());
      }
      ++classes_[wanted].truth;
      ++classes_[given].found;
      classes_[wanted].both += wanted == given;
    }
  }

  // A class that is neither labelled nor found has no IoU, and is left out of the mean.
  Json scores(size_t images) const {
    const auto is_labelled = [](const Class& counts) { return counts.truth > 0; };
    require(
        !has_ignored_ || std::any_of(classes_.begin() + 1, classes_.end(), is_labelled),
        "the labels have only the values 0 and 255, and 255 means ignored; for black and white masks give --binary");
    Json rows = Json::array();
    double sum = 0, right = 0, all = 0;
    for (size_t label = 0; label < classes_.size(); ++label) {
      const auto& [truth, found, both] = classes_[label];
      if (truth + found == 0 || label == kIgnored) continue;
      const double iou = both / (truth + found - both);
      rows.push_back({{"label", names_.empty() ? std::to_string(label) : names_[label]}, {"iou", iou}});
      sum += iou;
      right += both;
      all += truth;
    }
    return {{"images", images},
            {"miou", sum / static_cast<double>(rows.size())},
            {"pixel_accuracy", right / all},
            {"classes", rows}};
  }

 private:
  struct Class {
    double truth = 0, found = 0, both = 0;
  };

  size_t class_of(uint16_t value) const { return is_binary_ ? value != 0 : value; }

  std::vector<std::string> names_;
  bool is_binary_, has_ignored_ = false;
  std::vector<Class> classes_;
};

void print_scores(const Json& scores) {
  fmt::print("{} images, pixel accuracy {:.3f}\n  IoU\n", scores["images"].get<size_t>(),
             scores["pixel_accuracy"].get<double>());
  for (const Json& row : scores["classes"])
    fmt::print("{:.3f}  {}\n", row["iou"].get<double>(), printable(row["label"].get<std::string>()));
  fmt::print("{:.3f}  mean\n", scores["miou"].get<double>());
}

}  // namespace

int eval_masks_command(const Arguments& arguments) {
  const std::map<std::string, fs::path> truths = masks_in(arguments.truth);
  std::vector<std::string> names;
  names.reserve(truths.size());
  for (const auto& entry : truths) names.push_back(entry.first);
  if (!arguments.split.empty())
    names = read_split(arguments.split, fs::path(arguments.truth) / "../ImageSets/Segmentation");
  for (const std::string& name : names)
    require(truths.contains(name), "{} has no mask for {}, which the split asks for", arguments.truth, name);
  LabelledImages labelled(names, !arguments.split.empty());
  std::optional<Recogniser> segmenter;
  if (!arguments.model.empty()) segmenter.emplace(arguments, WS_TASK_SEGMENT);
  PixelCounts counts(segmenter ? segmenter->labels() : std::vector<std::string>(), arguments.binary);
  if (segmenter) {
    labelled.for_each_photo(arguments.images, arguments.threads, [&](size_t image, const ws_image& photo) {
      const std::vector<uint8_t> labels = segmenter->segment(photo);
      counts.add(truths.at(names[image]), {photo.width, photo.height, {labels.begin(), labels.end()}});
    });
  } else {
    for (const auto& entry : masks_in(arguments.results)) {
      const std::optional<size_t> image = labelled.claim(entry.first + ".png");
      if (!image) continue;
      const Mask found = read_mask(entry.second);
      concerning(entry.second.string(), [&] { counts.add(truths.at(names[*image]), found); });
    }
    labelled.settle();
  }
  const Json scores = counts.scores(labelled.claimed_count());
  arguments.json ? print_json(scores) : print_scores(scores);
  return kSuccess;
}

}  // namespace ws::cli
