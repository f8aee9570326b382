// What a .wsm file holds (docs/formats.md).
#pragma once

#include <array>
#include <optional>

#include "runtime/container.h"
#include "runtime/graph.h"

namespace ws {

// How a photo becomes the model's input: RGB, (value / 255 - mean) / deviation, at its own size within these bounds.
struct Preprocessing {
  std::array<float, 3> mean, deviation;
  int min_side, max_side;
  bool bgr = false;  // The model takes blue first, and `mean` and `deviation` are in that order.
  int side_multiple = 1;
};

struct ModelFile {
  std::string net;
  Graph graph;
  std::optional<Preprocessing> preprocessing;
  std::map<std::string, ConstView> tensors;
  std::vector<std::shared_ptr<const void>> storage;  // Keeps the tensors alive.
  std::string checksum;                              // Of the file that this was read from.
  std::vector<std::string> labels;                   // The names of its classes, or its alphabet.

  void add_tensor(const std::string& name, const Shape& shape, std::vector<float> values);
  const ConstView& tensor(const std::string& name) const;
};

void require_valid(const Preprocessing& preprocessing);

// For writing only; they are widened again when the file is read. Vectors, and tensors beyond f16's range, stay f32.
void store_weights_in_f16(ModelFile& model);

ModelFile parse_model(const SharedBytes& file);
ModelFile read_model(const std::string& path);
// Leaves out the tensors that no node uses.
void write_model(const std::string& path, const ModelFile& model);
// Everything but the weights' values, as a JSON object.
std::string model_summary(const ModelFile& model);

}  // namespace ws
