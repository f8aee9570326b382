#include "layers/detection_layers.h"

namespace ws {

LayerTable detection_layers() {
  return {
      {"class_nms", make_class_nms}, {"grid_sample", make_grid_sample},
      {"matmul", make_matmul},       {"nonzero", make_nonzero},
      {"top_k", make_top_k},
  };
}

}  // namespace ws
