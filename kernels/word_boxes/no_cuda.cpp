#include "kernels/core/cuda_api.h"
#include "kernels/word_boxes/geometry.h"

namespace ws::cuda {

void collect_text_cells(const Queue&, const WordBoxProblem&) { missing(); }
void elect_word_boxes(const Queue&, const WordBoxProblem&) { missing(); }

}  // namespace ws::cuda
