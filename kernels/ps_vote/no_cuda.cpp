#include "kernels/core/cuda_api.h"
#include "kernels/ps_vote/ps_vote.h"

namespace ws::cuda {

void ps_vote(const Queue&, const VoteProblem&) { missing(); }

}  // namespace ws::cuda
