#include "kernels/core/cuda_api.h"
#include "kernels/softmax/softmax.h"

namespace ws::cuda {

void softmax(const Queue&, const SoftmaxProblem&) { missing(); }

}  // namespace ws::cuda
