#pragma once

#include <mutex>

#include "runtime/layer.h"

namespace ws {

// A model file with its weights packed for one device. Immutable, and shared by threads.
class Model {
 public:
  Model(ModelFile file, const LayerTable& table, const Device& device, DType dtype);

  const ModelFile& file() const { return file_; }
  const Device& device() const { return device_; }
  DType dtype() const { return dtype_; }

  // The packed layer for one of the file's nodes, or a new one for any other node. `dtype` is the model's own, or f32
  // for the rerun after an overflow; those weights are packed when they are first asked for.
  std::shared_ptr<const Layer> layer(const Node& node, DType dtype) const;

 private:
  using Layers = std::map<std::string, std::shared_ptr<const Layer>>;  // By the name of the first output.

  std::shared_ptr<const Layer> build(const Node& node, DType dtype) const;
  Layers build_all(DType dtype) const;

  ModelFile file_;
  const LayerTable& table_;
  Device device_;
  DType dtype_;
  Layers layers_;
  mutable std::mutex f32_mutex_;
  mutable Layers f32_layers_;
};

}  // namespace ws
