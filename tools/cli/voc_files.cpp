#include <algorithm>
#include <charconv>
#include <cmath>
#include <pugixml.hpp>
#include <set>

#include "runtime/file.h"
#include "runtime/unicode.h"
#include "tools/cli/object_files.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

double number_in(std::string_view text, std::string_view name) {
  double value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  require(parsed.ec == std::errc() && parsed.ptr == text.data() + text.size() && std::isfinite(value),
          "{} is \"{:.40}\", expected a number", name, text);
  return value;
}

// VOC counts pixels from 1, and includes both corners.
Box box_between(double xmin, double ymin, double xmax, double ymax) {
  require(xmax >= xmin - 1 && ymax >= ymin - 1, "the box runs from {},{} to {},{}, expected its least corner first",
          xmin, ymin, xmax, ymax);
  return {xmin - 1, ymin - 1, xmax - xmin + 1, ymax - ymin + 1};
}

class Annotation {
 public:
  explicit Annotation(std::string_view text) : text_(text) {
    const pugi::xml_parse_result result =
        document_.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata);
    encoding_ = result.encoding;
    if (!result) refuse(result.offset, fmt::format("not well-formed XML ({})", result.description()));
  }

  void read_into(ObjectSet::Image& image) const {
    const pugi::xml_node root = document_.document_element();
    if (std::string_view(root.name()) != "annotation")
      refuse(root.offset_debug(), fmt::format("it holds <{:.40}>, expected <annotation>", root.name()));
    image.width = root.child("size").child("width").text().as_double();
    image.height = root.child("size").child("height").text().as_double();
    for (const pugi::xml_node object : root.children("object")) {
      const std::string name = child(object, "name").child_value();
      at(object, [&] { require(!code_points(name).empty(), "the object's name is empty"); });
      const pugi::xml_node corners = child(object, "bndbox");
      const auto corner = [&](const char* tag) { return number_of(child(corners, tag)); };
      const double xmin = corner("xmin"), ymin = corner("ymin"), xmax = corner("xmax"), ymax = corner("ymax");
      const Box box = at(corners, [&] { return box_between(xmin, ymin, xmax, ymax); });
      image.classes[name].truths.push_back({box, box.width * box.height, is_set(object.child("difficult"))});
    }
  }

 private:
  // pugixml counts in its own UTF-8 copy of the text.
  [[noreturn]] void refuse(ptrdiff_t offset, const std::string& reason) const {
    std::string narrow(text_);
    if (encoding_ != pugi::encoding_utf8) std::erase(narrow, '\0');
    fail(ErrorCode::bad_file, "line {}: {}", line_at(narrow, std::max<ptrdiff_t>(offset, 0)), reason);
  }

  template <class Body>
  std::invoke_result_t<Body> at(pugi::xml_node node, const Body& body) const {
    try {
      return body();
    } catch (const Error& error) {
      refuse(node.offset_debug(), error.what());
    }
  }

  pugi::xml_node child(pugi::xml_node parent, const char* tag) const {
    const pugi::xml_node node = parent.child(tag);
    if (!node) refuse(parent.offset_debug(), fmt::format("<{}> has no <{}>", parent.name(), tag));
    if (const pugi::xml_node other = node.next_sibling(tag))
      refuse(other.offset_debug(), fmt::format("<{}> has a second <{}>", parent.name(), tag));
    return node;
  }

  double number_of(pugi::xml_node node) const {
    return at(node, [&] { return number_in(node.child_value(), node.name()); });
  }

  // Labelling tools write words too.
  bool is_set(pugi::xml_node flag) const {
    static const std::map<std::string, bool> kWords{{"", false},      {"Unspecified", false}, {"false", false},
                                                    {"False", false}, {"true", true},         {"True", true}};
    const auto word = kWords.find(flag.child_value());
    return word != kWords.end() ? word->second : number_of(flag) != 0;
  }

  std::string_view text_;
  pugi::xml_document document_;
  pugi::xml_encoding encoding_;
};

// The longest that the file's name ends with.
std::string class_of_file(const fs::path& path, const std::set<std::string>& classes) {
  for (std::string name = path.stem();; name.erase(0, name.find('_') + 1)) {
    if (classes.contains(name) || name.find('_') == std::string::npos) return name;
  }
}

// From the right, because an image's name may have spaces.
double take_last_number(std::string_view& line, std::string_view name) {
  const size_t space = line.find_last_of(" \t");
  require(space != std::string_view::npos, "it is too short, expected IMAGE SCORE XMIN YMIN XMAX YMAX");
  const double value = number_in(line.substr(space + 1), name);
  line = trimmed(line.substr(0, space));
  return value;
}

}  // namespace

size_t line_at(std::string_view text, size_t bytes) {
  const std::string_view before = text.substr(0, bytes);
  return 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
}

ObjectSet read_voc_labels(const fs::path& folder, const std::string& split) {
  std::error_code error;
  const bool is_root = fs::is_directory(folder / "Annotations", error);
  std::map<std::string, fs::path> files;
  std::vector<std::string> names;
  for (const fs::path& path : files_in(is_root ? folder / "Annotations" : folder, ".xml")) {
    require(files.emplace(path.stem(), path).second, "{} has two files for {}", folder.string(), path.stem().string());
    names.push_back(path.stem());
  }
  if (!split.empty()) names = read_split(split, (is_root ? folder : folder / "..") / "ImageSets" / "Main");
  ObjectSet set;
  for (const std::string& name : names) {
    require(files.contains(name), "{} has no {}.xml, which the split asks for", folder.string(), name);
    const SharedBytes file = map_file(files[name]);
    concerning(files[name].string(),
               [&] { Annotation(file.text()).read_into(set.images.emplace_back(ObjectSet::Image{name})); });
  }
  return set;
}

void add_voc_results(const fs::path& folder, ObjectSet& set) {
  std::map<std::string_view, ObjectSet::Image*> images;
  std::set<std::string> classes, filed;
  for (ObjectSet::Image& image : set.images) {
    images[image.name] = &image;
    for (const auto& entry : image.classes) classes.insert(entry.first);
  }
  for (const fs::path& path : files_in(folder, ".txt")) {
    const std::string name = class_of_file(path, classes);
    require(filed.insert(name).second, "{} has two files for the class {}", folder.string(), name);
    const auto add = [&](std::string_view line) {
      const double ymax = take_last_number(line, "ymax"), xmax = take_last_number(line, "xmax");
      const double ymin = take_last_number(line, "ymin"), xmin = take_last_number(line, "xmin");
      const double score = take_last_number(line, "the score");
      require(images.contains(line), "there are no labels for the image {}", line);
      images[line]->classes[name].found.push_back({box_between(xmin, ymin, xmax, ymax), score});
    };
    const SharedBytes file = map_file(path);
    concerning(path.string(), [&] { for_each_line(file.text(), add); });
  }
}

}  // namespace ws::cli
