#include "kernels/core/cuda_api.h"
#include "kernels/deform_conv/steps.h"

namespace ws::cuda {

void deform_conv(const Queue&, const DeformProblem&, const TileOverride&) { missing(); }
void depthwise_deform_conv(const Queue&, const DeformProblem&, const float*) { missing(); }
size_t packed_bytes(DType, const Bundles&, Packing) { missing(); }
void pack_plain(const Queue&, DType, const Bundles&, Packing, const ConstView&, void*) { missing(); }
void unpack_sums(const Queue&, const Bundles&, const PartialSums&, const View&) { missing(); }
void scale_columns(const Queue&, const BackwardProblem&, const float*) { missing(); }
void add_input_gradient(const Queue&, const BackwardProblem&) { missing(); }
void resample(const Queue&, const BackwardProblem&) { missing(); }
void add_weight_gradient(const Queue&, const BackwardProblem&, const PartialSums&) { missing(); }
void add_rows(const Queue&, const RowSum&) { missing(); }
size_t input_gradient_scratch_bytes(const ChunkLimits&) { missing(); }
int weight_gradient_parts(const Device&, const Bundles&) { missing(); }

}  // namespace ws::cuda
