#include "kernels/core/cuda_api.h"
#include "kernels/score/score.h"

namespace ws::cuda {

void score(const Queue&, const ScoreProblem&) { missing(); }

}  // namespace ws::cuda
