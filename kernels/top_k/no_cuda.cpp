#include "kernels/core/cuda_api.h"
#include "kernels/top_k/top_k.h"

namespace ws::cuda {

void top_k(const Queue&, const TopKProblem&) { missing(); }
size_t top_k_scratch_bytes(const Device&, int64_t, int64_t, int64_t) { missing(); }

}  // namespace ws::cuda
