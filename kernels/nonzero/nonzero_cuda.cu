#include "kernels/copy/copy.h"
#include "kernels/device/warp.cuh"
#include "kernels/nonzero/nonzero.h"

namespace ws::cuda {
namespace {

// A warp owns one part. It counts it or, if it `writes`, adds up the counts of those before and lists its own places.
template <class T>
__global__ void scan_parts(const __grid_constant__ NonzeroProblem problem, bool writes) {
  const int64_t part = thread_in_grid() / kWarpSize;
  if (part >= problem.parts) return;
  int64_t row = 0;
  if (writes) {
    for (int earlier = lane_in_warp(); earlier < part; earlier += kWarpSize) row += problem.part_counts[earlier];
    row = __shfl_sync(kAllLanes, warp_running_sum(row), kWarpSize - 1);
  }
  for (int64_t first = part * problem.part_elements, end = problem.end_of(part); first < end; first += kWarpSize) {
    const int64_t element = first + lane_in_warp();
    const bool found = element < end && (static_cast<const T*>(problem.input)[element] & problem.magnitude_bits) != 0;
    const uint32_t finders = __ballot_sync(kAllLanes, found);
    if (writes && found) problem.write_place(row + __popc(finders & lanes_below()), element);
    row += __popc(finders);
  }
  if (lane_in_warp() > 0) return;
  if (!writes) problem.part_counts[part] = row;
  if (writes && part == problem.parts - 1) *problem.count = row;
}

}  // namespace

void nonzero(const Queue& queue, const NonzeroProblem& problem) {
  with_bits_type(problem.element_bytes, [&]<class T>(T) {
    if (problem.parts > 1) launch(queue, warp_per_item(problem.parts), scan_parts<T>, problem, false);
    launch(queue, warp_per_item(problem.parts), scan_parts<T>, problem, true);
  });
}

}  // namespace ws::cuda
