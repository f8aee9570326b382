// Stands in for every .cu file in a build without CUDA. No CUDA device can be chosen there, so only device_count and
// the profiler's ranges are ever called.
#include "kernels/conv/conv.h"
#include "kernels/core/cuda_api.h"
#include "kernels/crow/crow.h"
#include "kernels/deform_conv/deform_conv.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/layout/layout.h"
#include "kernels/normalize/normalize.h"
#include "kernels/pool/pool.h"
#include "kernels/preprocess/preprocess.h"
#include "kernels/resize/resize.h"
#include "kernels/score/score.h"
#include "kernels/top_k/top_k.h"

namespace ws::cuda {
namespace {

[[noreturn]] void missing() { fail(ErrorCode::no_device, "no GPU: this warpsight was built without CUDA"); }

}  // namespace

int device_count() { missing(); }
Properties properties(int) { missing(); }
int switch_device(int) { missing(); }
void restore_device(int) noexcept {}
Handle allocate(size_t) { missing(); }
void copy_rows(void*, void*, const void*, size_t, size_t, size_t) { missing(); }
void zero(void*, void*, size_t) { missing(); }
Handle create_stream() { missing(); }
void wait(void*) { missing(); }
Handle record_event(void*) { missing(); }
double milliseconds_between(void*, void*) { missing(); }
Handle capture(void*, const std::function<void()>&) { missing(); }
void replay(void*, void*) { missing(); }
void push_range(const char*) {}
void pop_range() {}

void conv(const Queue&, const ConvProblem&, const TileOverride&) { missing(); }
void crow(const Queue&, const CrowProblem&) { missing(); }
void deform_conv(const Queue&, const DeformProblem&, const TileOverride&) { missing(); }
void depthwise_conv(const Queue&, const ConvProblem&, const float*) { missing(); }
void elementwise(const Queue&, const ElementwiseProblem&) { missing(); }
void l2_normalize(const Queue&, const NormalizeProblem&) { missing(); }
void pool(const Queue&, const PoolProblem&) { missing(); }
void preprocess(const Queue&, const PreprocessProblem&) { missing(); }
void resize(const Queue&, const ResizeProblem&) { missing(); }
void score(const Queue&, const ScoreProblem&) { missing(); }
void top_k(const Queue&, const TopKProblem&) { missing(); }
size_t top_k_scratch_bytes(const Device&, int64_t, int64_t, int64_t) { missing(); }
void transpose(const Queue&, const TransposeProblem&) { missing(); }

}  // namespace ws::cuda
