#include "kernels/core/cuda_api.h"
#include "kernels/squeeze_excite/squeeze_excite.h"

namespace ws::cuda {

void channel_means(const Queue&, const SqueezeExciteProblem&) { missing(); }
void gate_channels(const Queue&, const SqueezeExciteProblem&) { missing(); }

}  // namespace ws::cuda
