#include "kernels/core/cuda_api.h"
#include "kernels/normalize/normalize.h"

namespace ws::cuda {

void l2_normalize(const Queue&, const NormalizeProblem&) { missing(); }

}  // namespace ws::cuda
