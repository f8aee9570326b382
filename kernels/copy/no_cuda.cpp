#include "kernels/copy/copy.h"
#include "kernels/core/cuda_api.h"

namespace ws::cuda {

void copy_strided(const Queue&, const CopyProblem&) { missing(); }
void put(const Queue&, void*, const void*, size_t) { missing(); }

}  // namespace ws::cuda
