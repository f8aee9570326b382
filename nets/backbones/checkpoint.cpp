#include "nets/backbones/checkpoint.h"

#include "nets/backbones/convert.h"

namespace ws {

Checkpoint::Checkpoint(const Container& file, std::string_view kind) : kind_(kind) {
  for (const auto& [name, view] : file.tensors) {
    if (!name.ends_with(".num_batches_tracked")) tensors_[name.substr(name.starts_with("trunk.") ? 6 : 0)] = view;
  }
}

ResNetShape Checkpoint::resnet() const {
  ResNetShape shape{{}, has("layer1.0.conv3.weight"), outputs("conv1.weight")};
  for (int stage = 0; stage < 4; ++stage) {
    for (int& blocks = shape.blocks[stage]; has(fmt::format("layer{}.{}.conv1.weight", stage + 1, blocks));) ++blocks;
  }
  return shape;
}

std::vector<float> Checkpoint::read(const std::string& name, const Shape& shape) {
  if (find(name).shape != shape) refuse(fmt::format("{} is {}, expected {}", name, find(name).shape, shape));
  read_.insert(name);
  return finite_floats(name, find(name));
}

void Checkpoint::require_all_read() const {
  for (const auto& [name, view] : tensors_) {
    if (!read_.contains(name)) refuse("it has no place for " + name);
  }
}

void Checkpoint::refuse(const std::string& reason) const {
  fail(ErrorCode::bad_file, "these are not {} weights ({})", kind_, reason);
}

const ConstView& Checkpoint::find(const std::string& name) const {
  if (!has(name) || tensors_.at(name).shape.count() == 0) refuse(name + " is missing");
  return tensors_.at(name);
}

}  // namespace ws
