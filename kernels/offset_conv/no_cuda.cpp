#include "kernels/core/cuda_api.h"
#include "kernels/offset_conv/offset_conv.h"

namespace ws::cuda {

void offset_conv(const Queue&, const ConvProblem&, const Filter&, bool, const TileOverride&) { missing(); }

}  // namespace ws::cuda
