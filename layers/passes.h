#pragma once

#include "runtime/model_file.h"

namespace ws {

// Drops dead nodes, folds batch norms into convolutions, and moves residual sums and activations into the epilogue of
// the node before them. A fused node keeps the first node's name and the last one's output. A deformable layer of at
// most 128 channels takes over the convolutions that make its offsets and mask, and keeps its own name.
void optimize(ModelFile& model);

}  // namespace ws
