#include "kernels/class_nms/class_nms.h"
#include "kernels/core/cuda_api.h"

namespace ws::cuda {

size_t class_nms_scratch_bytes(const Device&, const ClassNmsProblem&) { missing(); }
void class_nms(const Queue&, const ClassNmsProblem&) { missing(); }

}  // namespace ws::cuda
