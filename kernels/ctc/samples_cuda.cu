// Labels and lengths live on the device, so they are checked there, once, before any kernel follows them.
#include "kernels/ctc/loss.h"
#include "kernels/device/warp.cuh"

namespace ws::cuda {
namespace {

// A warp owns one sample. After a bad length, nothing says where concatenated labels start, so those samples are bad
// too.
__global__ void __launch_bounds__(kBlockThreads) check_samples(const CtcBatch batch) {
  if (thread_in_grid() / kWarpSize >= batch.input.batch) return;
  const auto index = static_cast<int>(thread_in_grid() / kWarpSize);
  int64_t first = index * batch.label_width;
  bool bad = false;
  if (batch.label_width < 0) {
    first = 0;
    for (int before = lane_in_warp(); before < index; before += kWarpSize) {
      const int64_t length = batch.label_lengths[before];
      bad = bad || length < 0 || length > batch.longest;
      first += bad ? 0 : length;
    }
    first = __shfl_sync(kAllLanes, warp_running_sum(first), kWarpSize - 1);
  }
  const int64_t count = batch.label_lengths[index];
  const int frames = batch.input.length(index);
  bad = bad || frames < 0 || count < 0 || count > batch.label_room(first);
  for (int64_t l = lane_in_warp(); l < count && !bad; l += kWarpSize) bad = !batch.is_label(batch.labels[first + l]);
  bad = __ballot_sync(kAllLanes, bad) != 0;
  if (lane_in_warp() > 0) return;
  batch.samples[index] =
      bad ? CtcSample{nullptr, 0, -1} : CtcSample{batch.labels + first, static_cast<int>(count), frames};
}

}  // namespace

void check_ctc_samples(const Queue& queue, const CtcBatch& batch) {
  launch(queue, warp_per_item(batch.input.batch), check_samples, batch);
}

}  // namespace ws::cuda
