#include <fmt/format.h>

#include "tools/cli/masks.h"
#include "tools/cli/photos.h"
#include "tools/cli/recogniser.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

struct ClassArea {
  size_t pixels = 0, first_pixel = 0;
};

std::vector<ClassArea> areas_of(const std::vector<uint8_t>& labels, size_t classes) {
  std::vector<ClassArea> areas(classes);
  for (size_t pixel = 0; pixel < labels.size(); ++pixel) {
    if (areas[labels[pixel]].pixels++ == 0) areas[labels[pixel]].first_pixel = pixel;
  }
  return areas;
}

// Each class but the first is tinted, and named at its top.
void draw_classes(Drawings& drawings, const std::string& path, ws_image image, const std::vector<uint8_t>& labels,
                  const std::vector<std::string>& names) {
  std::vector<Colour> colours;
  std::vector<Mark> marks;
  for (const ClassArea& area : areas_of(labels, names.size())) {
    const size_t label = colours.size(), row = area.first_pixel / image.width, column = area.first_pixel % image.width;
    colours.push_back(colour_of_class(label));
    if (label == 0 || area.pixels == 0) continue;
    marks.push_back(
        {{static_cast<float>(column), static_cast<float>(row)}, names[label], lettering_height(image), colours.back()});
  }
  std::vector<uint8_t> pixels(image.pixels, image.pixels + 3 * labels.size());
  for (size_t pixel = 0; pixel < labels.size(); ++pixel) {
    if (labels[pixel] == 0) continue;
    const Colour tint = colours[labels[pixel]];
    uint8_t* byte = &pixels[3 * pixel];
    for (const uint8_t value : {tint.red, tint.green, tint.blue}) {
      *byte = static_cast<uint8_t>((*byte + value) / 2);
      ++byte;
    }
  }
  image.pixels = pixels.data();
  drawings.draw(path, image, marks);
}

void print_result(const Arguments& arguments, const std::string& path, const std::string& mask_path,
                  const std::vector<uint8_t>& labels, const std::vector<std::string>& names) {
  const std::vector<ClassArea> areas = areas_of(labels, names.size());
  Json classes = Json::array();
  std::vector<std::string> shares;
  for (size_t label = 0; label < areas.size(); ++label) {
    const size_t pixels = areas[label].pixels;
    if (pixels == 0) continue;
    classes.push_back({{"label", names[label]}, {"value", label}, {"pixels", pixels}});
    shares.push_back(fmt::format("{} {:.1f}%", printable(names[label]),
                                 100 * static_cast<double>(pixels) / static_cast<double>(labels.size())));
  }
  Progress::hide();
  if (arguments.json) return print_json({{"image", path}, {"mask", mask_path}, {"classes", classes}});
  fmt::print("{}: {}\n", printable(mask_path), fmt::join(shares, ", "));
}

}  // namespace

int segment_command(const Arguments& arguments) {
  const std::vector<std::string> paths = find_photos(arguments.images);
  Recogniser segmenter(arguments, WS_TASK_SEGMENT);
  OutputFolder masks(arguments.output, "-labels.png", paths);
  std::optional<Drawings> drawings;
  if (!arguments.draw.empty()) drawings.emplace(arguments.draw, "classes", paths);
  const size_t skipped =
      for_each_photo(paths, "segmenting", arguments.threads, [&](size_t index, const ws_image& image) {
        const std::vector<uint8_t> labels = segmenter.segment(image);
        const std::string& mask_path = masks.path_for(paths[index]);
        write_mask(mask_path, image.width, image.height, labels);
        print_result(arguments, paths[index], mask_path, labels, segmenter.labels());
        if (drawings) draw_classes(*drawings, paths[index], image, labels, segmenter.labels());
      });
  return skipped == 0 ? kSuccess : kFailure;
}

}  // namespace ws::cli
