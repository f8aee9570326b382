#include <fmt/format.h>

#include "tools/cli/photos.h"
#include "tools/cli/recogniser.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

using Objects = std::span<const ws_object>;
using Labels = std::vector<std::string>;

// With enough digits that scoring the saved lines gives the figures of scoring the model.
Json objects_json(Objects objects, const Labels& labels) {
  Json list = Json::array();
  for (const ws_object& object : objects) {
    Json box = Json::array();
    for (const float coordinate : object.box) box.push_back(rounded(coordinate, 100));
    list.push_back({{"label", labels[object.label]}, {"score", rounded(object.score, 1e6)}, {"box", box}});
  }
  return list;
}

void print_objects(const std::string& path, Objects objects, const Labels& labels) {
  fmt::print("{}: {} object{}\n", printable(path), objects.size(), objects.size() == 1 ? "" : "s");
  for (const ws_object& object : objects) {
    fmt::print("  {:.3f}  {:7.1f}  {}\n", object.score, fmt::join(object.box, " "), printable(labels[object.label]));
  }
}

// The best comes last, and so lies on top.
std::vector<Mark> marks_of(Objects objects, const Labels& labels, float height) {
  std::vector<Mark> marks;
  for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
    marks.push_back({outline_of_box(object->box), fmt::format("{} {:.2f}", labels[object->label], object->score),
                     height, colour_of_class(object->label)});
  }
  return marks;
}

}  // namespace

int detect_command(const Arguments& arguments) {
  const std::vector<std::string> paths = find_photos(arguments.images);
  Recogniser detector(arguments, WS_TASK_DETECT);
  std::optional<Drawings> drawings;
  if (!arguments.draw.empty()) drawings.emplace(arguments.draw, "objects", paths);
  const size_t capacity = detector.capacity();
  size_t full = 0;
  const size_t skipped =
      for_each_photo(paths, "detecting", arguments.threads, [&](size_t index, const ws_image& image) {
        const std::vector<ws_object> objects = detector.detect(image, arguments.min_score);
        full += objects.size() == capacity;
        Progress::hide();
        if (arguments.json) {
          print_json({{"image", paths[index]}, {"objects", objects_json(objects, detector.labels())}});
        } else {
          print_objects(paths[index], objects, detector.labels());
        }
        if (drawings)
          drawings->draw(paths[index], image, marks_of(objects, detector.labels(), lettering_height(image)));
      });
  if (full > 0)
    report(fmt::format("{} of the photos may have more than the {} objects that this model gives", full, capacity));
  return skipped == 0 ? kSuccess : kFailure;
}

}  // namespace ws::cli
