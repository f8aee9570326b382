#include "kernels/cpu/parallel.h"

#include <atomic>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ws::cpu {

int default_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

void run_tasks(int threads, int64_t count, void (*task)(const void*, int64_t, int), const void* body) {
  if (threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) task(body, index, 0);
    return;
  }
  // Tasks are claimed one by one, so a thread that loses its core to the host delays only the one it holds.
  std::atomic<int64_t> next_task = 0;
  std::atomic<int> next_worker = 0;
#pragma omp parallel num_threads(threads)
  {
    const int worker = next_worker++;
    for (int64_t index = next_task++; index < count; index = next_task++) task(body, index, worker);
  }
}

}  // namespace ws::cpu
