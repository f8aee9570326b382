#include "kernels/core/cuda_api.h"
#include "kernels/preprocess/preprocess.h"

namespace ws::cuda {

void preprocess(const Queue&, const PreprocessProblem&) { missing(); }

}  // namespace ws::cuda
