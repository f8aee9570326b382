#include "layers/detection_layers.h"

namespace ws {

LayerTable detection_layers() { return {{"matmul", make_matmul}}; }

}  // namespace ws
