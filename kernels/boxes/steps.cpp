#include "kernels/boxes/steps.h"

#include "kernels/cpu/parallel.h"

namespace ws {

void run_box_step(const Queue& queue, int64_t items, const BoxStep& step) {
  constexpr int64_t kItemCost = 32;
  if (items == 0) return;
  if (queue.is_cuda()) return cuda::run_box_step(queue, items, step);
  cpu::parallel_ranges(queue.device.workers, items, kItemCost, [&](int64_t first, int64_t end) {
    const auto run = [&](const auto& chosen) {
      for (int64_t item = first; item < end; ++item) chosen(item);
    };
    std::visit(run, step);
  });
}

}  // namespace ws
