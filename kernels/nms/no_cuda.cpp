#include "kernels/core/cuda_api.h"
#include "kernels/nms/nms.h"

namespace ws::cuda {

size_t nms_scratch_bytes(BoxForm, int64_t) { missing(); }
void nms(const Queue&, const NmsProblem&) { missing(); }
void merge_runs(const Queue&, const MergeProblem&) { missing(); }
void gather_runs(const Queue&, const MergeProblem&) { missing(); }

}  // namespace ws::cuda
