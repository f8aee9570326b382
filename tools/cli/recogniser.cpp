#include "tools/cli/recogniser.h"

#include <algorithm>
#include <cmath>

namespace ws::cli {

Recogniser::Recogniser(const Arguments& arguments, ws_task task) {
  const Owned<ws_model> model = load_model(arguments.model, arguments);
  const ws_context_options options{sizeof(options), task};
  context_ = own(ws_context_free, ws_context_create, model.get(), &options);
  const ws_model_info* info = nullptr;
  check(ws_model_get_info(model.get(), &info));
  labels_.assign(info->labels, info->labels + info->label_count);
}

std::vector<ws_object> Recogniser::detect(const ws_image& image, std::optional<float> min_score) {
  // To the library 0 is the default, and anything negative keeps every object.
  const ws_detect_options options{sizeof(options), min_score == 0.0f ? -1 : min_score.value_or(0)};
  const auto found = own(ws_objects_free, ws_detect, context_.get(), &image, 1, &options);
  return {found->objects, found->objects + found->count};
}

size_t Recogniser::capacity() const {
  size_t capacity = 0;
  check(ws_detect_capacity(context_.get(), &capacity));
  return capacity;
}

std::vector<uint8_t> Recogniser::segment(const ws_image& image) {
  std::vector<uint8_t> labels(size_t{1} * image.height * image.width);
  uint8_t* const target = labels.data();
  check(ws_segment(context_.get(), &image, 1, &target));
  return labels;
}

// Each hue is a golden section of the circle after the last, so that any few lie far apart.
Colour colour_of_class(size_t index) {
  const double hue = std::fmod(0.14 + 0.381966 * static_cast<double>(index), 1);
  const auto channel = [&](double own_hue) {
    const double distance = std::abs(std::remainder(hue - own_hue, 1));
    return static_cast<uint8_t>(70 + 185 * std::clamp(2 - 6 * distance, 0.0, 1.0));
  };
  return {channel(0), channel(1.0 / 3), channel(2.0 / 3)};
}

std::vector<float> outline_of_box(std::span<const float, 4> box) {
  return {box[0], box[1], box[2], box[1], box[2], box[3], box[0], box[3]};
}

float lettering_height(const ws_image& image) {
  return std::clamp(static_cast<float>(std::max(image.width, image.height)) / 50, 14.0f, 200.0f);
}

}  // namespace ws::cli
