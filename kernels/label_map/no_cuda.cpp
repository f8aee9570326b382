#include "kernels/core/cuda_api.h"
#include "kernels/label_map/label_map.h"

namespace ws::cuda {

void label_map(const Queue&, const LabelProblem&) { missing(); }

}  // namespace ws::cuda
