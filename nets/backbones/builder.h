#pragma once

#include <functional>

#include "runtime/model_file.h"

namespace ws {

// Gives a tensor's values, by the name that torchvision has for it.
using WeightSource = std::function<std::vector<float>(const std::string& name, const Shape& shape)>;

// Writes a network layer by layer, unfused, as its source framework would.
class NetBuilder {
 public:
  struct Map {
    std::string name;
    int64_t channels;
  };

  struct ConvShape {
    int64_t outputs, size, stride = 1;
    bool bias = false;
    int64_t dilation = 1;
    // With groups it is deformable, and a convolution of this dilation makes its offsets from the same input.
    int64_t offset_groups = 0, offset_dilation = 1;
  };

  NetBuilder(ModelFile& model, WeightSource weights) : model_(model), weights_(std::move(weights)) {}

  // Each of these names its result `name`, and takes its weights from under that name.
  Map input(const std::string& name, int64_t channels);
  Map conv(const std::string& name, const Map& input, const ConvShape& shape);  // Padded by half its reach.
  Map batch_norm(const std::string& name, const Map& input);
  Map relu(const std::string& name, const Map& input);
  Map add(const std::string& name, const Map& first, const Map& second);
  Map max_pool(const std::string& name, const Map& input, int64_t size, int64_t stride, int64_t pad);

  // For layers whose weights are not the source's as they are.
  Node& append(const std::string& name, const std::string& op, const Map& input);
  void give(Node& node, const std::string& role, const Shape& shape, std::vector<float> values);

 private:
  void attach(Node& node, const std::string& role, const std::string& source_role, const Shape& shape);

  ModelFile& model_;
  WeightSource weights_;
};

}  // namespace ws
