#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/cli/client.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

std::string shape_text(const Json& sizes) {
  std::vector<std::string> parts;
  for (const Json& size : sizes) parts.push_back(size < 0 ? "any" : size.dump());
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void print_layer(const Json& node, const Json& tensors) {
  std::string details;
  if (node["weights"].contains("weight"))
    details = shape_text(tensors.at(node["weights"]["weight"].get<std::string>())) + " ";
  for (const auto& attribute : node["attributes"].items()) {
    const Json& value = attribute.value();
    details += fmt::format("{}={} ", attribute.key(), value.is_string() ? value.get<std::string>() : value.dump());
  }
  fmt::print("{}\n", printable(fmt::format("  {:<22} {:<12} {}<- {}", node["outputs"][0].get<std::string>(),
                                           node["op"].get<std::string>(), details,
                                           fmt::join(node["inputs"].get<std::vector<std::string>>(), ", "))));
}

}  // namespace

std::string model_headline(const Json& model) {
  return printable(fmt::format("{}: {} layers, {} parameters, checksum {}", model["net"].get<std::string>(),
                               model["nodes"].size(), model["parameters"].get<int64_t>(),
                               model["checksum"].get<std::string>()));
}

int inspect_command(const Arguments& arguments) {
  const Json model = inspect_model(arguments.model);
  if (arguments.json) {
    print_json(model);
    return kSuccess;
  }
  fmt::print("{}\n", model_headline(model));
  for (const Json& input : model["inputs"])
    fmt::print("input {} {}\n", printable(input["name"].get<std::string>()), shape_text(input["sizes"]));
  for (const Json& output : model["outputs"]) fmt::print("output {}\n", printable(output.get<std::string>()));
  if (const Json& photos = model["preprocessing"]; !photos.is_null()) {
    fmt::print("photos {}, mean {}, deviation {}, sides from {} to {}\n", photos.contains("bgr") ? "BGR" : "RGB",
               photos["mean"].get<std::vector<float>>(), photos["deviation"].get<std::vector<float>>(),
               photos["min_side"].get<int>(), photos["max_side"].get<int>());
  }
  if (!model["labels"].empty()) fmt::print("labels {}\n", model["labels"].size());
  for (const Json& node : model["nodes"]) print_layer(node, model["tensors"]);
  return kSuccess;
}

}  // namespace ws::cli
