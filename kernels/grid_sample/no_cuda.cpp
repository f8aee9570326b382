#include "kernels/core/cuda_api.h"
#include "kernels/grid_sample/grid_sample.h"

namespace ws::cuda {

void grid_sample(const Queue&, const GridSampleProblem&) { missing(); }

}  // namespace ws::cuda
