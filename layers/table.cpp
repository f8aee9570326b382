#include "layers/table.h"

#include "layers/detection_layers.h"
#include "layers/map_layers.h"
#include "layers/region_layers.h"
#include "layers/tensor_layers.h"

namespace ws {

static LayerTable all_layers() {
  LayerTable table{
      {"clear_word_gaps", make_word_gaps},
      {"crow", make_crow},
      {"ctc_beam_search", make_ctc_decode},
      {"ctc_greedy", make_ctc_decode},
      {"ctc_loss", make_ctc_loss},
      {"l2_normalize", make_normalize},
      {"locality_nms", make_locality_nms},
      {"lstm", make_lstm},
      {"nms", make_nms},
      {"roi", make_roi},
      {"sum_pool", make_crow},
  };
  for (const auto family : {map_layers, tensor_layers, detection_layers, region_layers}) table.merge(family());
  return table;
}

const LayerTable& layer_table() {
  static const LayerTable table = all_layers();
  return table;
}

}  // namespace ws
