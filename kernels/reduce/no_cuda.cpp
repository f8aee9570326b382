#include "kernels/core/cuda_api.h"
#include "kernels/reduce/reduce.h"

namespace ws::cuda {

void reduce(const Queue&, const ReduceProblem&) { missing(); }

}  // namespace ws::cuda
