#include "kernels/core/cuda_api.h"
#include "kernels/deform_conv/deform_conv.h"

namespace ws::cuda {

void deform_conv(const Queue&, const DeformProblem&, const TileOverride&) { missing(); }

}  // namespace ws::cuda
