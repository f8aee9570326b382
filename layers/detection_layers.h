// The layers with which imported detectors choose and pool their boxes.
#pragma once

#include "runtime/layer.h"

namespace ws {

LayerTable detection_layers();

}  // namespace ws
