#include "kernels/core/cuda_api.h"
#include "kernels/formula/formula.h"

namespace ws::cuda {

void evaluate(const Queue&, const FormulaProblem&) { missing(); }

}  // namespace ws::cuda
