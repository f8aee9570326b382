#include "kernels/boxes/steps.h"
#include "kernels/device/launch.cuh"

namespace ws::cuda {
namespace {

// A thread owns one item.
template <class Step>
__global__ void __launch_bounds__(kBlockThreads) run_items(const Step step, int64_t items) {
  if (thread_in_grid() < items) step(thread_in_grid());
}

}  // namespace

void run_box_step(const Queue& queue, int64_t items, const BoxStep& step) {
  std::visit(
      [&]<class Step>(const Step& chosen) { launch(queue, thread_per_item(items), run_items<Step>, chosen, items); },
      step);
}

}  // namespace ws::cuda
