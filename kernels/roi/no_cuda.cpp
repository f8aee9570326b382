#include "kernels/core/cuda_api.h"
#include "kernels/roi/problem.h"

namespace ws::cuda {

void roi_forward(const Queue&, const RoiProblem&, const RoiResults&) { missing(); }
void roi_plane_gradient(const Queue&, const RoiProblem&, const void*, float*) { missing(); }
void roi_offset_gradient(const Queue&, const RoiProblem&, const void*, float*) { missing(); }

}  // namespace ws::cuda
