// The layers with which imported detectors choose and pool their boxes.
#pragma once

#include "runtime/layer.h"

namespace ws {

LayerTable detection_layers();

std::unique_ptr<Layer> make_matmul(NodeReader& node);

}  // namespace ws
