#include <fmt/format.h>

#include <numeric>
#include <set>

#include "runtime/file.h"
#include "runtime/unicode.h"
#include "tools/cli/object_files.h"
#include "tools/cli/recogniser.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

constexpr float kMinScore = 0.001f;

FoundObject found_between(const std::array<double, 4>& box, double score) {
  require(box[2] >= box[0] && box[3] >= box[1], "a box is {}, expected its least corner first", fmt::join(box, ","));
  return {{box[0], box[1], box[2] - box[0], box[3] - box[1]}, score};
}

// A benchmark's labels, and what was found in its images.
class Evaluation {
 public:
  Evaluation(const Arguments& arguments, ObjectSet set)
      : arguments_(arguments), set_(std::move(set)), labelled_(names_of(set_), !arguments.split.empty()) {}

  void run_model(const std::vector<std::string>& photos) {
    Recogniser detector(arguments_, WS_TASK_DETECT);
    labelled_.for_each_photo(photos, arguments_.threads, [&](size_t index, const ws_image& photo) {
      ObjectSet::Image& image = set_.images[index];
      require(photo.width == photo.height || image.width != photo.height || image.height != photo.width,
              "it is {}x{} when upright, and its labels are for {}x{}; were they made without its EXIF rotation?",
              photo.width, photo.height, image.width, image.height);
      for (const ws_object& object : detector.detect(photo, arguments_.min_score.value_or(kMinScore))) {
        const float* box = object.box;
        image.classes[detector.labels()[object.label]].found.push_back(
            found_between({box[0], box[1], box[2], box[3]}, object.score));
      }
    });
  }

  void read_json_lines() {
    const SharedBytes file = map_file(arguments_.results);
    double least = INFINITY;
    const auto read_line = [&](std::string_view line) {
      try {
        const Json photo = Json::parse(line);
        const std::optional<size_t> image = labelled_.claim(photo.at("image").get<std::string>());
        for (const Json& object : photo.at("objects")) {
          const FoundObject found = found_between(object.at("box"), object.at("score"));
          least = std::min(least, found.score);
          if (image) set_.images[*image].classes[object.at("label")].found.push_back(found);
        }
      } catch (const Json::exception&) {
        fail(ErrorCode::bad_file, "expected a line of `warpsight detect --json`");
      }
    };
    concerning(arguments_.results, [&] { for_each_line(file.text(), read_line); });
    labelled_.settle();
    if (least >= 0.5) report("no result scores under 0.5; average precision needs those of detect --min-score 0.001");
  }

  template <class Read>
  void read_own_results(const Read& read) {
    read(arguments_.results, set_);
    labelled_.claim_all();
  }

  size_t images() const { return labelled_.claimed_count(); }

  // Those to be scored. Names that do not meet are the likeliest reason for a low score, so they are reported.
  Names classes() const {
    Names wanted, found;
    for (size_t index = 0; index < set_.images.size(); ++index) {
      for (const auto& [name, objects] : set_.images[index].classes) {
        const bool counts = std::ranges::count(objects.truths, false, &TrueObject::is_optional) > 0;
        if (counts && labelled_.is_claimed(index)) wanted.insert(name);
        if (!objects.found.empty()) found.insert(name);
      }
    }
    require(!wanted.empty(), "the labels have no objects in these images, so there is no score");
    for (const std::string& name : arguments_.classes)
      require(wanted.contains(name), "the labels have no {}; they have {}", name, fmt::join(wanted, ", "));
    if (!arguments_.classes.empty()) return {arguments_.classes.begin(), arguments_.classes.end()};
    report_others("labelled, but never found: ", wanted, found);
    report_others("found, but never labelled, and so not scored: ", found, wanted);
    return wanted;
  }

  std::vector<ObjectsOfImage> objects_of(const std::string& name) const {
    std::vector<ObjectsOfImage> objects;
    for (size_t index = 0; index < set_.images.size(); ++index) {
      const auto& classes = set_.images[index].classes;
      if (labelled_.is_claimed(index) && classes.contains(name)) objects.push_back(classes.at(name));
    }
    return objects;
  }

 private:
  static std::vector<std::string> names_of(const ObjectSet& set) {
    std::vector<std::string> names;
    for (const ObjectSet::Image& image : set.images) names.push_back(image.name);
    return names;
  }

  static void report_others(const std::string& heading, Names names, const Names& known) {
    std::erase_if(names, [&](const std::string& name) { return known.contains(name); });
    if (!names.empty()) report(fmt::format("{}{}", heading, fmt::join(names, ", ")));
  }

  const Arguments& arguments_;
  ObjectSet set_;
  LabelledImages labelled_;
};

void print_voc(const Json& scores) {
  fmt::print("{} images, IoU {}\n    AP  VOC07  objects\n", scores["images"].get<size_t>(),
             scores["iou"].get<double>());
  for (const auto& item : scores["classes"].items()) {
    const Json& row = item.value();
    fmt::print("{:6.3f} {:6.3f} {:8}  {}\n", row["ap"].get<double>(), row["ap_voc07"].get<double>(),
               row["objects"].get<size_t>(), printable(item.key()));
  }
  fmt::print("{:6.3f} {:6.3f} {:8}  mean\n", scores["map"].get<double>(), scores["map_voc07"].get<double>(), "");
}

bool is_json_list(const std::string& path) {
  const SharedBytes file = map_file(path);
  const size_t first = file.text().find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return first != std::string_view::npos && file.text()[first] == '[';
}

}  // namespace

int eval_voc_command(const Arguments& arguments) {
  Evaluation evaluation(arguments, read_voc_labels(arguments.truth, arguments.split));
  if (!arguments.model.empty()) {
    const std::vector<std::string> usual{fs::path(arguments.truth) / "JPEGImages"};
    evaluation.run_model(arguments.images.empty() ? usual : arguments.images);
  } else if (fs::is_directory(arguments.results)) {
    evaluation.read_own_results(add_voc_results);
  } else {
    evaluation.read_json_lines();
  }
  const Names classes = evaluation.classes();
  for (const double iou : arguments.ious) {
    Json rows;
    double area = 0, eleven_points = 0;
    for (const std::string& name : classes) {
      const VocScores scores = voc_scores(evaluation.objects_of(name), iou).value();
      rows[name] = {{"ap", scores.area}, {"ap_voc07", scores.eleven_points}, {"objects", scores.truths}};
      area += scores.area;
      eleven_points += scores.eleven_points;
    }
    const auto count = static_cast<double>(classes.size());
    const Json scores{{"images", evaluation.images()},
                      {"iou", iou},
                      {"map", area / count},
                      {"map_voc07", eleven_points / count},
                      {"classes", rows}};
    arguments.json ? print_json(scores) : print_voc(scores);
  }
  return kSuccess;
}

int eval_coco_command(const Arguments& arguments) {
  Evaluation evaluation(arguments, read_coco_labels(arguments.truth));
  if (!arguments.model.empty()) {
    evaluation.run_model(arguments.images);
  } else if (is_json_list(arguments.results)) {
    evaluation.read_own_results(add_coco_results);
  } else {
    evaluation.read_json_lines();
  }
  Json scores{{"images", evaluation.images()}}, classes;
  std::array<std::vector<double>, kCocoMeasures.size()> measures;
  for (const std::string& name : evaluation.classes()) {
    const auto values = coco_scores(evaluation.objects_of(name));
    for (size_t i = 0; i < values.size(); ++i) {
      classes[name][kCocoMeasures[i]] = values[i] ? Json(*values[i]) : Json();
      if (values[i]) measures[i].push_back(*values[i]);
    }
  }
  if (!arguments.json) fmt::print("{} images\n", evaluation.images());
  for (size_t i = 0; i < measures.size(); ++i) {
    const std::vector<double>& values = measures[i];
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    scores[kCocoMeasures[i]] = values.empty() ? Json() : Json(mean);
    if (!arguments.json)
      fmt::print("{:<10} {}\n", kCocoMeasures[i], values.empty() ? "none" : fmt::format("{:.3f}", mean));
  }
  scores["classes"] = classes;
  if (arguments.json) print_json(scores);
  return kSuccess;
}

}  // namespace ws::cli
