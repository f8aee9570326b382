#include "kernels/core/cuda_api.h"
#include "kernels/pool/pool.h"

namespace ws::cuda {

void pool(const Queue&, const PoolProblem&) { missing(); }

}  // namespace ws::cuda
