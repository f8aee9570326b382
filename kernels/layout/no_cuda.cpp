#include "kernels/core/cuda_api.h"
#include "kernels/layout/layout.h"

namespace ws::cuda {

void transpose(const Queue&, const TransposeProblem&) { missing(); }

}  // namespace ws::cuda
