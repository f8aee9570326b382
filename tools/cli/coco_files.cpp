#include <algorithm>
#include <cmath>
#include <sstream>

#include "kernels/core/error.h"
#include "runtime/file.h"
#include "tools/cli/object_files.h"

namespace ws::cli {
namespace {

using Value = nlohmann::json;

class CocoFile {
 public:
  explicit CocoFile(const std::string& path) : path_(path), file_(map_file(path)) {
    try {
      root_ = Value::parse(file_.text());
    } catch (const Value::parse_error& error) {
      const std::string_view message = error.what();
      fail(ErrorCode::bad_file, "{}: line {}: not JSON ({:.200})", path, line_at(file_.text(), error.byte - 1),
           message.substr(message.find(": ") + 2));
    } catch (const Value::exception& error) {
      fail(ErrorCode::bad_file, "{}: {:.200}", path, error.what());
    }
  }

  // Calls visit(entry) for the list of that name, or with no name for the file's own.
  template <class Visit>
  void for_each(const std::string& name, const Visit& visit) const {
    const Value& list = root_.contains(name) ? root_[name] : root_;
    if (!list.is_array() || (!name.empty() && &list == &root_))
      fail(ErrorCode::bad_file, "{}: line 1: expected COCO's list of {}", path_, name.empty() ? "results" : name);
    for (size_t index = 0; index < list.size(); ++index) {
      try {
        visit(list[index]);
      } catch (const Error& error) {
        fail(ErrorCode::bad_file, "{}: line {}: {}[{}]: {}", path_, line_of(name, index), name, index, error.what());
      }
    }
  }

 private:
  // Parsed values do not know where they were, so this parses again up to the entry.
  size_t line_of(const std::string& name, size_t index) const {
    using Event = Value::parse_event_t;
    std::istringstream stream{std::string(file_.text())};
    const int entry_depth = name.empty() ? 1 : 2;
    bool in_list = name.empty();
    size_t entries = 0, offset = 1;
    const auto watch = [&](int depth, Event event, const Value& value) {
      if (depth == 1 && event == Event::key) in_list = value == name;
      const bool starts = event == Event::object_start || event == Event::array_start || event == Event::value;
      if (in_list && depth == entry_depth && starts && entries++ == index) offset = stream.tellg();
      return depth < entry_depth;
    };
    std::ignore = Value::parse(stream, watch, false);
    return line_at(file_.text(), offset - 1);
  }

  std::string path_;
  SharedBytes file_;
  Value root_;
};

const Value& field(const Value& entry, const char* name) {
  require(entry.contains(name), "it has no {}", name);
  return entry[name];
}

[[noreturn]] void refuse(const char* name, const Value& value, const char* expected) {
  const bool is_flat =
      !value.is_structured() || std::none_of(value.begin(), value.end(), std::mem_fn(&Value::is_structured));
  fail(ErrorCode::bad_file, "{} is {:.60}, expected {}", name, is_flat ? value.dump() : "nested", expected);
}

double number(const Value& entry, const char* name) {
  const Value& value = field(entry, name);
  if (!value.is_number()) refuse(name, value, "a number");
  return value;
}

int64_t id(const Value& entry, const char* name) {
  const Value& value = field(entry, name);
  if (value.is_number_integer()) return value;
  const double real = number(entry, name);
  if (real != std::floor(real) || std::abs(real) > 0x1p53) refuse(name, value, "a whole number");
  return static_cast<int64_t>(real);
}

std::string text(const Value& entry, const char* name) {
  const Value& value = field(entry, name);
  if (!value.is_string()) refuse(name, value, "text");
  return value;
}

bool is_given(const Value& entry, const char* name) { return entry.contains(name) && !entry[name].is_null(); }

Box box_of(const Value& entry) {
  const Value& box = field(entry, "bbox");
  if (!box.is_array() || box.size() != 4 || !std::all_of(box.begin(), box.end(), std::mem_fn(&Value::is_number)) ||
      box[2] < 0 || box[3] < 0) {
    refuse("bbox", box, "[x, y, width, height] with no negative side");
  }
  return {box[0], box[1], box[2], box[3]};
}

ObjectsOfImage& place_of(const Value& entry, ObjectSet& set) {
  const int64_t image = id(entry, "image_id"), category = id(entry, "category_id");
  require(set.image_ids.contains(image), "the labels have no image {}", image);
  require(set.class_ids.contains(category), "the labels have no category {}", category);
  return set.images[set.image_ids[image]].classes[set.class_ids[category]];
}

}  // namespace

ObjectSet read_coco_labels(const std::string& path) {
  const CocoFile file(path);
  ObjectSet set;
  std::map<int64_t, ObjectSet::Image> images;  // Equal scores rank in the order of the ids.
  file.for_each("images", [&](const Value& entry) {
    std::string name = text(entry, "file_name");
    std::ranges::replace(name, '\\', '/');
    const auto side = [&](const char* key) {
      return entry.contains(key) && entry[key].is_number() ? number(entry, key) : 0;
    };
    const ObjectSet::Image image{std::filesystem::path(name).lexically_normal().replace_extension(), side("width"),
                                 side("height")};
    require(images.emplace(id(entry, "id"), image).second, "an earlier image has the id {}", id(entry, "id"));
  });
  for (auto& [number, image] : images) {
    set.image_ids[number] = set.images.size();
    set.images.push_back(std::move(image));
  }
  require(!set.images.empty(), "{} has no images", path);
  file.for_each("categories", [&](const Value& entry) {
    require(set.class_ids.emplace(id(entry, "id"), text(entry, "name")).second, "an earlier category has the id {}",
            id(entry, "id"));
  });
  file.for_each("annotations", [&](const Value& entry) {
    const Box box = box_of(entry);
    const bool is_crowd = is_given(entry, "iscrowd") && (entry["iscrowd"].is_boolean() ? entry["iscrowd"].get<bool>()
                                                                                       : number(entry, "iscrowd") != 0);
    place_of(entry, set)
        .truths.push_back({box, is_given(entry, "area") ? number(entry, "area") : box.width * box.height, is_crowd});
  });
  return set;
}

void add_coco_results(const std::string& path, ObjectSet& set) {
  CocoFile(path).for_each("", [&](const Value& entry) {
    place_of(entry, set).found.push_back({box_of(entry), number(entry, "score")});
  });
}

}  // namespace ws::cli
