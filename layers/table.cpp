#include "layers/table.h"

namespace ws {

const LayerTable& layer_table() {
  static const LayerTable table{
      {"activation", make_elementwise},
      {"add", make_elementwise},
      {"batch_norm", make_elementwise},
      {"conv", make_conv},
      {"crow", make_crow},
      {"deform_conv", make_conv},
      {"l2_normalize", make_normalize},
      {"multiply", make_elementwise},
      {"pool", make_pool},
      {"resize", make_resize},
      {"subtract", make_elementwise},
      {"sum_pool", make_crow},
  };
  return table;
}

}  // namespace ws
