#include "layers/map_layers.h"

namespace ws {

LayerTable map_layers() {
  return {
      {"conv", make_conv},
      {"deform_conv", make_conv},
      {"pool", make_pool},
      {"resize", make_resize},
  };
}

}  // namespace ws
