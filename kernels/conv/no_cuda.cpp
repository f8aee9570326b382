#include "kernels/conv/conv.h"
#include "kernels/core/cuda_api.h"

namespace ws::cuda {

void conv(const Queue&, const ConvProblem&, const TileOverride&) { missing(); }
void depthwise_conv(const Queue&, const ConvProblem&, const float*) { missing(); }

}  // namespace ws::cuda
