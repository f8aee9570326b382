#include "kernels/core/cuda_api.h"
#include "kernels/elementwise/elementwise.h"

namespace ws::cuda {

void elementwise(const Queue&, const ElementwiseProblem&) { missing(); }

}  // namespace ws::cuda
