#include "layers/map_layers.h"

namespace ws {

LayerTable map_layers() {
  return {
      {"conv", make_conv},     {"conv_transpose", make_conv_transpose}, {"deform_conv", make_conv}, {"pool", make_pool},
      {"resize", make_resize}, {"squeeze_excite", make_squeeze_excite},
  };
}

}  // namespace ws
