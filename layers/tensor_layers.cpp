#include "layers/tensor_layers.h"

namespace ws {

LayerTable tensor_layers() {
  return {
      {"activation", make_elementwise},
      {"add", make_elementwise},
      {"batch_norm", make_elementwise},
      {"concat", make_concat},
      {"constant", make_constant},
      {"expand", make_repeat},
      {"expect", make_expect},
      {"formula", make_formula},
      {"gather", make_indexed},
      {"multiply", make_elementwise},
      {"pad", make_pad},
      {"permute", make_permute},
      {"range", make_range},
      {"reduce", make_reduce},
      {"reshape", make_reshape},
      {"scatter", make_indexed},
      {"shape", make_shape},
      {"slice", make_slice},
      {"softmax", make_softmax},
      {"subtract", make_elementwise},
      {"tile", make_repeat},
  };
}

}  // namespace ws
