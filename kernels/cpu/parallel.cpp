#include "kernels/cpu/parallel.h"

#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ws::cpu {
namespace {

[[maybe_unused]] int thread_number() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

}  // namespace

int default_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

int threads_worth(int threads, int64_t elements) {
  constexpr int64_t kThreadElements = 1 << 13;  // About a microsecond, which is what a parallel region costs.
  return elements < 2 * kThreadElements ? 1 : threads;
}

int64_t range_length(int threads, int64_t count, int64_t item_elements) {
  constexpr int64_t kTaskElements = 1 << 15;  // A few microseconds: well above the cost of handing out a task.
  item_elements = std::clamp<int64_t>(item_elements, 1, kTaskElements);
  const int64_t longest = kTaskElements / item_elements;
  if (count == 0 || threads_worth(threads, count * item_elements) == 1) return longest;
  const int64_t even = std::max(ceil_div(count, round_up(ceil_div(count, longest), threads)), longest / 4);
  return even < 1024 ? even : std::min(longest, round_up(even, 64));  // Single values come in whole cache lines.
}

void run_tasks(int threads, int64_t count, void (*task)(const void*, int64_t, int), const void* body) {
  if (threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) task(body, index, 0);
    return;
  }
  // A thread that has finished its stretch helps with the others, so one that loses its core to the host delays only
  // the task that it holds.
  struct alignas(64) Stretch {
    int64_t next, end;
  };
  constexpr int kMaxStretches = 64;
  Stretch stretches[kMaxStretches];
  const int used = std::min(threads, kMaxStretches);
  for (int i = 0; i < used; ++i) stretches[i] = {ceil_div(count * i, used), ceil_div(count * (i + 1), used)};
#pragma omp parallel num_threads(threads)
  {
    const int worker = thread_number();
    for (int i = 0; i < used; ++i) {
      Stretch& stretch = stretches[(worker + i) % used];
      const std::atomic_ref next(stretch.next);
      while (next.load(std::memory_order_relaxed) < stretch.end) {
        if (const int64_t index = next++; index < stretch.end) task(body, index, worker);
      }
    }
  }
}

}  // namespace ws::cpu
