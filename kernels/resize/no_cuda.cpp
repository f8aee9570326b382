#include "kernels/core/cuda_api.h"
#include "kernels/resize/resize.h"

namespace ws::cuda {

void resize(const Queue&, const ResizeProblem&) { missing(); }

}  // namespace ws::cuda
