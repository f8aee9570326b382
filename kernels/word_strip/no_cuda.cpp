#include "kernels/core/cuda_api.h"
#include "kernels/word_strip/geometry.h"

namespace ws::cuda {

void plan_word_strip(const Queue&, const StripProblem&) { missing(); }
void clear_word_gaps(const Queue&, const GapProblem&) { missing(); }

}  // namespace ws::cuda
