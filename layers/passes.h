#pragma once

#include "runtime/model_file.h"

namespace ws {

// Drops dead nodes, folds batch norms into convolutions, and moves residual sums and activations into the epilogue of
// the node before them. A fused node keeps the first node's name and the last one's output.
void optimize(ModelFile& model);

}  // namespace ws
