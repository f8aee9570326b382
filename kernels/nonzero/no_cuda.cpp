#include "kernels/core/cuda_api.h"
#include "kernels/nonzero/nonzero.h"

namespace ws::cuda {

void nonzero(const Queue&, const NonzeroProblem&) { missing(); }

}  // namespace ws::cuda
