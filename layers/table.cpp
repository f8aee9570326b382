#include "layers/table.h"

namespace ws {

const LayerTable& layer_table() {
  static const LayerTable table{
      {"activation", make_elementwise},
      {"add", make_elementwise},
      {"batch_norm", make_elementwise},
      {"conv", make_conv},
      {"crow", make_crow},
      {"ctc_beam_search", make_ctc_decode},
      {"ctc_greedy", make_ctc_decode},
      {"ctc_loss", make_ctc_loss},
      {"deform_conv", make_conv},
      {"l2_normalize", make_normalize},
      {"locality_nms", make_locality_nms},
      {"lstm", make_lstm},
      {"multiply", make_elementwise},
      {"nms", make_nms},
      {"pool", make_pool},
      {"resize", make_resize},
      {"roi", make_roi},
      {"subtract", make_elementwise},
      {"sum_pool", make_crow},
  };
  return table;
}

}  // namespace ws
