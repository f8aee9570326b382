#include "kernels/conv_transpose/conv_transpose.h"
#include "kernels/core/cuda_api.h"

namespace ws::cuda {

void spread_phases(const Queue&, const SpreadProblem&) { missing(); }

}  // namespace ws::cuda
