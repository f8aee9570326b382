#include "kernels/core/cuda_api.h"
#include "kernels/matmul/matmul.h"

namespace ws::cuda {

void matmul(const Queue&, const MatmulProblem&) { missing(); }

}  // namespace ws::cuda
