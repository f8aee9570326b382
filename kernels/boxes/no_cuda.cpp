#include "kernels/boxes/steps.h"
#include "kernels/core/cuda_api.h"

namespace ws::cuda {

void run_box_step(const Queue&, int64_t, const BoxStep&) { missing(); }

}  // namespace ws::cuda
