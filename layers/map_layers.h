// The layers that slide a window over feature maps.
#pragma once

#include "runtime/layer.h"

namespace ws {

LayerTable map_layers();

std::unique_ptr<Layer> make_conv(NodeReader& node);
std::unique_ptr<Layer> make_conv_transpose(NodeReader& node);
std::unique_ptr<Layer> make_pool(NodeReader& node);
std::unique_ptr<Layer> make_resize(NodeReader& node);
std::unique_ptr<Layer> make_squeeze_excite(NodeReader& node);

}  // namespace ws
