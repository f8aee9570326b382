#include "kernels/core/cuda_api.h"
#include "kernels/gather/gather.h"

namespace ws::cuda {

void move_indexed(const Queue&, const IndexedProblem&) { missing(); }

}  // namespace ws::cuda
