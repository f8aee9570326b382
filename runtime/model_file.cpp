#include "runtime/model_file.h"

#include <cmath>
#include <set>

#include "kernels/layout/layout.h"
#include "runtime/json.h"

namespace ws {

void to_json(Json& json, const Preprocessing& photos) {
  json = {{"mean", photos.mean},
          {"deviation", photos.deviation},
          {"min_side", photos.min_side},
          {"max_side", photos.max_side}};
  if (photos.bgr) json["bgr"] = true;
  if (photos.side_multiple != 1) json["side_multiple"] = photos.side_multiple;
}

void from_json(const Json& json, Preprocessing& photos) {
  json.at("mean").get_to(photos.mean);
  json.at("deviation").get_to(photos.deviation);
  json.at("min_side").get_to(photos.min_side);
  json.at("max_side").get_to(photos.max_side);
  photos.bgr = json.value("bgr", false);
  photos.side_multiple = json.value("side_multiple", 1);
}

void to_json(Json& json, const GraphInput& input) {
  json = {
      {"name", input.name}, {"sizes", input.sizes}, {"type", input.plain_type ? name_of(*input.plain_type) : "map"}};
}

void from_json(const Json& json, GraphInput& input) {
  json.at("name").get_to(input.name);
  json.at("sizes").get_to(input.sizes);
  const auto type = json.at("type").get<std::string>();
  for (const DType plain : {DType::f32, DType::u8, DType::i64}) {
    if (type == name_of(plain)) input.plain_type = plain;
  }
  require(type == "map" || input.plain_type, "input {} has type {}", input.name, type);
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

void to_json(Json& json, const Graph& graph) {
  json = {{"inputs", graph.inputs}, {"nodes", graph.nodes}, {"outputs", graph.outputs}};
  if (!graph.axis_orders.empty()) json["axis_orders"] = graph.axis_orders;
}

void from_json(const Json& json, Graph& graph) {
  json.at("inputs").get_to(graph.inputs);
  json.at("nodes").get_to(graph.nodes);
  json.at("outputs").get_to(graph.outputs);
  if (json.contains("axis_orders")) json.at("axis_orders").get_to(graph.axis_orders);
}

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
  require(preprocessing.side_multiple >= 1 && preprocessing.side_multiple <= preprocessing.min_side,
          "sides are multiples of {}, expected 1 to {}", preprocessing.side_multiple, preprocessing.min_side);
  for (int c = 0; c < 3; ++c) {
    require(std::isfinite(preprocessing.mean[c]) && std::isnormal(preprocessing.deviation[c]),
            "a mean is {} and its deviation {}, expected finite numbers and a deviation other than 0",
            preprocessing.mean[c], preprocessing.deviation[c]);
  }
}

static std::vector<float> widened(const ConstView& halves) {
  require_floats("a weight", halves);
  std::vector<float> values(halves.shape.count());
  convert_type({}, halves, {values.data(), DType::f32, halves.shape});
  return values;
}

void store_weights_in_f16(ModelFile& model) {
  std::set<std::string> weights;  // Other tensors, such as constants, may be coordinates.
  for (const Node& node : model.graph.nodes) {
    for (const auto& [role, name] : node.weights) {
      if (role.ends_with("weight")) weights.insert(name);
    }
  }
  for (auto& [name, view] : model.tensors) {
    if (view.dtype != DType::f32 || view.shape.rank() < 2 || !weights.contains(name)) continue;
    const auto halves = std::make_shared<std::vector<Half>>(view.shape.count());
    const View narrowed{halves->data(), DType::f16, view.shape};
    int32_t overflowed = 0;
    convert_type({.overflow = &overflowed}, view, narrowed);
    if (overflowed) continue;
    model.storage.push_back(halves);
    view = narrowed;
  }
}

ModelFile parse_model(const SharedBytes& file) {
  const Container container = parse_sealed(file, "model");
  return reading_file([&] {
    ModelFile model{container.text("net"), Json::parse(container.text("graph")).get<Graph>(),
                    std::nullopt,          container.tensors,
                    {file.owner},          container.text("checksum")};
    require_valid(model.graph);
    for (const auto& [name, view] : container.tensors) {
      if (view.dtype == DType::f16) model.add_tensor(name, view.shape, widened(view));
    }
    if (container.metadata.contains("preprocessing")) {
      model.preprocessing = Json::parse(container.text("preprocessing")).get<Preprocessing>();
      require_valid(*model.preprocessing);
    }
    if (container.metadata.contains("labels")) Json::parse(container.text("labels")).get_to(model.labels);
    return model;
  });
}

ModelFile read_model(const std::string& path) {
  const SharedBytes file = map_file(path);
  if (path.ends_with(".onnx")) fail(ErrorCode::bad_file, "{} is not a .wsm model; `warpsight convert` makes one", path);
  return concerning(path, [&] { return parse_model(file); });
}

void write_model(const std::string& path, const ModelFile& model) {
  require_valid(model.graph);
  Container container{{{"net", model.net}, {"graph", Json(model.graph).dump()}}};
  if (model.preprocessing) {
    require_valid(*model.preprocessing);
    container.metadata["preprocessing"] = Json(*model.preprocessing).dump();
  }
  if (!model.labels.empty()) container.metadata["labels"] = json_text(model.labels);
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
  summary["labels"] = model.labels;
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
