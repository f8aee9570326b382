#include <fmt/format.h>

#include "tools/cli/photos.h"
#include "tools/cli/recogniser.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

using Box = std::array<float, 4>;

constexpr Colour kRed{255, 30, 30}, kGreen{40, 230, 60}, kYellow{255, 225, 40}, kBlack{};

// Mark's lines are a tenth of its label's height wide.
Mark dot(const Json& point, float width, Colour colour) {
  return {point.get<std::vector<float>>(), "", 10 * width, colour};
}

std::vector<Mark> point_marks(const Json& trace, float lettering) {
  const Json* deepest = &trace["layers"][0]["points"];
  for (const Json& layer : trace["layers"]) {
    if (!layer["points"].empty()) deepest = &layer["points"];
  }
  std::vector<Mark> marks;
  for (const Json& point : *deepest) marks.push_back(dot(point, lettering / 5, kRed));
  marks.push_back(dot(trace["point"], lettering * 0.8f, kBlack));
  marks.push_back(dot(trace["point"], lettering * 0.6f, kGreen));
  return marks;
}

std::vector<Mark> bin_marks(const Json& trace, float lettering) {
  std::vector<Mark> marks{{outline_of_box(trace["box"].get<Box>()), trace["label"], lettering, kYellow}};
  for (const Json& bin : trace["bins"]) marks.push_back({outline_of_box(bin.get<Box>()), "", lettering / 2, kRed});
  return marks;
}

void print_sizes(const std::string& name, const Json& sizes, const char* unit) {
  fmt::print("  {:<24} mean {:5.2f}, largest {:5.2f} {}\n", printable(name), sizes["mean"].get<double>(),
             sizes["largest"].get<double>(), unit);
}

void print_trace(const std::string& path, const Json& trace) {
  fmt::print("{}: the lengths of the offsets\n", printable(path));
  for (const Json& layer : trace["layers"]) print_sizes(layer["name"], layer["offset_cells"], "cells");
  if (trace.contains("bins"))
    print_sizes("the bins of " + trace["label"].get<std::string>(), trace["offset_bins"], "bins");
}

}  // namespace

int trace_command(const Arguments& arguments) {
  const std::vector<std::string> paths = find_photos(arguments.images);
  const Owned<ws_model> model = load_model(arguments.model, arguments);
  std::optional<Recogniser> detector;
  if (arguments.box.empty() && arguments.point.empty() && inspect_model(arguments.model)["net"] != "deeplab")
    detector.emplace(arguments, WS_TASK_DETECT);
  std::optional<Drawings> points, bins;
  if (!arguments.draw.empty()) {
    points.emplace(arguments.draw, "points", paths);
    bins.emplace(arguments.draw, "bins", paths);
  }
  const size_t skipped = for_each_photo(paths, "tracing", arguments.threads, [&](size_t index, const ws_image& image) {
    std::vector<float> box = arguments.box, point = arguments.point;
    if (const auto objects = detector ? detector->detect(image, 0) : std::vector<ws_object>(); !objects.empty())
      box.assign(std::begin(objects[0].box), std::end(objects[0].box));
    if (point.empty() && !box.empty()) point = {(box[0] + box[2]) / 2, (box[1] + box[3]) / 2};
    if (point.empty()) point = {static_cast<float>(image.width) / 2, static_cast<float>(image.height) / 2};
    Json trace{{"image", paths[index]}};
    trace.update(Json::parse(own(ws_text_free, ws_trace_offsets, model.get(), &image, point.data(),
                                 box.empty() ? nullptr : box.data(), arguments.offset_group)
                                 .get()));
    Progress::hide();
    arguments.json ? print_json(trace) : print_trace(paths[index], trace);
    if (points) points->draw(paths[index], image, point_marks(trace, lettering_height(image)));
    if (bins && !box.empty()) bins->draw(paths[index], image, bin_marks(trace, lettering_height(image)));
  });
  return skipped == 0 ? kSuccess : kFailure;
}

}  // namespace ws::cli
