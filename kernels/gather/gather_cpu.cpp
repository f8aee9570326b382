#include <cstring>

#include "kernels/copy/copy.h"
#include "kernels/cpu/parallel.h"
#include "kernels/gather/gather.h"

namespace ws::cpu {
namespace {

// Each index moves `run` adjacent elements.
template <class T>
void move_runs(const IndexedProblem& problem, int64_t run, int64_t first, int64_t end) {
  const int64_t size = problem.split.size, inner = problem.split.inner, across = inner / run;
  int64_t column = first % across, pick = first / across % problem.picks, outer = first / across / problem.picks;
  for (int64_t item = first; item < end; ++item) {
    const int64_t index = problem.indices[problem.per_element ? item : pick];
    T* data = static_cast<T*>(problem.data) + (outer * size + (index < 0 ? index + size : index)) * inner + column;
    T* picked = static_cast<T*>(problem.picked) + item * run;
    T *target = problem.scatters ? data : picked, *source = problem.scatters ? picked : data;
    run == 1 ? std::memcpy(target, source, sizeof(T)) : std::memcpy(target, source, run * sizeof(T));
    if (++column < across) continue;
    column = 0;
    if (++pick < problem.picks) continue;
    pick = 0;
    ++outer;
  }
}

}  // namespace

void move_indexed(const Queue& queue, const IndexedProblem& problem) {
  const int64_t size = problem.split.size, run = problem.per_element ? 1 : problem.split.inner;
  for (const int64_t index : std::span(problem.indices, problem.per_element ? problem.count : problem.picks)) {
    require(index >= -size && index < size, "an index is {}, expected {} to {}", index, -size, size - 1);
  }
  with_bits_type(problem.element_bytes, [&]<class T>(T) {
    parallel_ranges(problem.scatters ? 1 : queue.device.workers, problem.count / run, run + 4,
                    [&](int64_t first, int64_t end) { move_runs<T>(problem, run, first, end); });
  });
}

}  // namespace ws::cpu
