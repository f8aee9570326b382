// The layers with which imported detectors choose boxes and sample maps, and the product of two tensors.
#pragma once

#include "runtime/layer.h"

namespace ws {

LayerTable detection_layers();

std::unique_ptr<Layer> make_class_nms(NodeReader& node);
std::unique_ptr<Layer> make_grid_sample(NodeReader& node);
std::unique_ptr<Layer> make_matmul(NodeReader& node);
std::unique_ptr<Layer> make_nonzero(NodeReader& node);
std::unique_ptr<Layer> make_top_k(NodeReader& node);

}  // namespace ws
