// The layers of detectors and segmenters that work on regions and boxes.
#pragma once

#include "runtime/layer.h"

namespace ws {

LayerTable region_layers();

}  // namespace ws
