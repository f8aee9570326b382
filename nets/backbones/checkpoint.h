#pragma once

#include <set>

#include "nets/backbones/backbones.h"

namespace ws {

// The tensors of a safetensors file of tools/train, with the trunk's under torchvision's names.
class Checkpoint {
 public:
  // `kind` is for the refusals, as in "these are not FOTS weights".
  Checkpoint(const Container& file, std::string_view kind);

  bool has(const std::string& name) const { return tensors_.contains(name); }
  int64_t outputs(const std::string& name) const { return find(name).shape[0]; }
  ResNetShape resnet() const;

  // A WeightSource.
  std::vector<float> read(const std::string& name, const Shape& shape);
  void require_all_read() const;

  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  const ConstView& find(const std::string& name) const;

  std::string_view kind_;
  std::map<std::string, ConstView> tensors_;
  std::set<std::string> read_;
};

}  // namespace ws
