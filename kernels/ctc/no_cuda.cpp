#include "kernels/core/cuda_api.h"
#include "kernels/ctc/decode.h"
#include "kernels/ctc/loss.h"

namespace ws::cuda {

size_t ctc_loss_scratch_bytes(const Device&, const CtcFrames&, int) { missing(); }
void check_ctc_samples(const Queue&, const CtcBatch&) { missing(); }
void ctc_loss(const Queue&, const CtcLossProblem&) { missing(); }
void reduce_ctc_losses(const Queue&, const CtcLossProblem&, CtcReduction, float*) { missing(); }
void ctc_gradient(const Queue&, const CtcGradientProblem&) { missing(); }
void ctc_decode(const Queue&, const CtcDecodeProblem&) { missing(); }

}  // namespace ws::cuda
