#include "kernels/core/cuda_api.h"
#include "kernels/crow/crow.h"

namespace ws::cuda {

void crow(const Queue&, const CrowProblem&) { missing(); }

}  // namespace ws::cuda
