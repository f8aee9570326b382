// Every operator that a graph may use. docs/formats.md lists their attributes.
#pragma once

#include "runtime/layer.h"

namespace ws {

const LayerTable& layer_table();

std::unique_ptr<Layer> make_crow(NodeReader& node);
std::unique_ptr<Layer> make_ctc_decode(NodeReader& node);
std::unique_ptr<Layer> make_ctc_loss(NodeReader& node);
std::unique_ptr<Layer> make_locality_nms(NodeReader& node);
std::unique_ptr<Layer> make_lstm(NodeReader& node);
std::unique_ptr<Layer> make_nms(NodeReader& node);
std::unique_ptr<Layer> make_normalize(NodeReader& node);
std::unique_ptr<Layer> make_roi(NodeReader& node);
std::unique_ptr<Layer> make_word_gaps(NodeReader& node);

}  // namespace ws
