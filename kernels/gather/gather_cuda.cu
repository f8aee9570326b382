#include "kernels/copy/copy.h"
#include "kernels/device/launch.cuh"
#include "kernels/gather/gather.h"

namespace ws::cuda {
namespace {

// A thread owns one picked element.
template <class T>
__global__ void move_elements(const IndexedProblem problem) {
  const int64_t element = thread_in_grid();
  if (element >= problem.count) return;
  const int64_t offset = problem.data_offset(element);
  T *data = static_cast<T*>(problem.data), *picked = static_cast<T*>(problem.picked) + element;
  if (!problem.scatters) {
    *picked = offset < 0 ? 0 : data[offset];
  } else if (offset >= 0) {
    data[offset] = *picked;
  }
}

}  // namespace

void move_indexed(const Queue& queue, const IndexedProblem& problem) {
  with_bits_type(problem.element_bytes,
                 [&]<class T>(T) { launch(queue, thread_per_item(problem.count), move_elements<T>, problem); });
}

}  // namespace ws::cuda
