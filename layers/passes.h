#pragma once

#include "layers/batch_norm.h"

namespace ws {

// Scales and shifts a convolution's results. Its weights get new names from `name`: another node may share the old
// ones.
void fold_affine(ModelFile& model, Node& conv, ChannelAffine affine, const std::string& name);

// Drops dead nodes, folds batch norms into convolutions, and moves residual sums and activations into the epilogue of
// the node before them. A fused node keeps the first node's name and the last one's output. A deformable layer of at
// most 128 channels takes over the convolutions that make its offsets and mask, and keeps its own name.
void optimize(ModelFile& model);

}  // namespace ws
