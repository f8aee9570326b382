#include "kernels/core/cuda_api.h"
#include "kernels/lstm/problem.h"

namespace ws::cuda {

Buffer pack_lstm(const LstmWeights&, const float*) { missing(); }
size_t lstm_scratch_bytes(const LstmWeights&, int64_t) { missing(); }
void lstm(const Queue&, const LstmProblem&) { missing(); }

}  // namespace ws::cuda
