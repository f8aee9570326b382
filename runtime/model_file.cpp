#include "runtime/model_file.h"

#include <cmath>

#include "runtime/json.h"

namespace ws {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Preprocessing, mean, deviation, min_side, max_side)

void to_json(Json& json, const GraphInput& input) {
  json = {
      {"name", input.name}, {"sizes", input.sizes}, {"type", input.plain_type ? name_of(*input.plain_type) : "map"}};
}

void from_json(const Json& json, GraphInput& input) {
  json.at("name").get_to(input.name);
  json.at("sizes").get_to(input.sizes);
  const auto type = json.at("type").get<std::string>();
  require(type == "map" || type == "f32" || type == "i64", "input {} has type {}", input.name, type);
  if (type != "map") input.plain_type = type == "f32" ? DType::f32 : DType::i64;
}

void to_json(Json& json, const Node& node) {
  json = {{"name", node.name},       {"op", node.op},           {"inputs", node.inputs},
          {"outputs", node.outputs}, {"weights", node.weights}, {"attributes", Json::object()}};
  for (const auto& attribute : node.attributes) {
    std::visit([&](const auto& value) { json["attributes"][attribute.first] = value; }, attribute.second);
  }
}

void from_json(const Json& json, Node& node) {
  json.at("name").get_to(node.name);
  json.at("op").get_to(node.op);
  json.at("inputs").get_to(node.inputs);
  json.at("weights").get_to(node.weights);
  json.at("outputs").get_to(node.outputs);
  for (const auto& item : json.at("attributes").items()) {
    const Json& value = item.value();
    node.attributes[item.key()] = value.is_number_integer() ? Attribute(value.get<int64_t>())
                                  : value.is_number()       ? Attribute(value.get<double>())
                                  : value.is_string()       ? Attribute(value.get<std::string>())
                                                            : Attribute(value.get<std::vector<int64_t>>());
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Graph, inputs, nodes, outputs)

void ModelFile::add_tensor(const std::string& name, const Shape& shape, std::vector<float> values) {
  require(std::ssize(values) == shape.count(), "tensor {} has {} values, expected {}", name, values.size(), shape);
  const auto owned = std::make_shared<const std::vector<float>>(std::move(values));
  storage.push_back(owned);
  tensors[name] = {owned->data(), DType::f32, shape};
}

const ConstView& ModelFile::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  require(found != tensors.end(), "there is no tensor {}", name);
  return found->second;
}

void require_valid(const Preprocessing& preprocessing) {
  constexpr int kLargestSide = 16384;
  require(preprocessing.min_side >= 1 && preprocessing.min_side <= preprocessing.max_side &&
              preprocessing.max_side <= kLargestSide,
          "the longest side is {}, expected {} to {}", preprocessing.max_side, preprocessing.min_side, kLargestSide);
}

ModelFile parse_model(const SharedBytes& file) {
  const Container container = parse_sealed(file, "model");
  return reading_file([&] {
    ModelFile model{container.text("net"), Json::parse(container.text("graph")).get<Graph>(),
                    std::nullopt,          container.tensors,
                    {file.owner},          container.text("checksum")};
    require_valid(model.graph);
    if (container.metadata.contains("preprocessing")) {
      model.preprocessing = Json::parse(container.text("preprocessing")).get<Preprocessing>();
      require_valid(*model.preprocessing);
    }
    return model;
  });
}

ModelFile read_model(const std::string& path) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] { return parse_model(file); });
}

void write_model(const std::string& path, const ModelFile& model) {
  require_valid(model.graph);
  Container container{{{"net", model.net}, {"graph", Json(model.graph).dump()}}};
  if (model.preprocessing) {
    require_valid(*model.preprocessing);
    container.metadata["preprocessing"] = Json(*model.preprocessing).dump();
  }
  for (const Node& node : model.graph.nodes) {
    for (const auto& [role, name] : node.weights) container.tensors[name] = model.tensor(name);
  }
  write_sealed(path, seal(container, "model"), container);
}

std::string model_summary(const ModelFile& model) {
  Json summary = model.graph;
  summary["net"] = model.net;
  summary["version"] = kFormatVersion;
  summary["checksum"] = model.checksum;
  summary["preprocessing"] = model.preprocessing ? Json(*model.preprocessing) : Json();
  int64_t parameters = 0;
  Json& tensors = summary["tensors"] = Json::object();
  for (const auto& [name, view] : model.tensors) {
    tensors[name] = std::vector(view.shape.sizes().begin(), view.shape.sizes().end());
    parameters += view.shape.count();
  }
  summary["parameters"] = parameters;
  return json_text(summary);
}

}  // namespace ws
