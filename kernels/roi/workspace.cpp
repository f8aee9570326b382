#include "kernels/roi/workspace.h"

#include <algorithm>

namespace ws::cpu {
namespace {

// Where each part starts in a thread's share; the values come first.
struct Share {
  size_t row_taps, column_taps, columns, bytes;
};

Share share_of(const RoiProblem& problem) {
  const size_t columns = problem.params.width;
  Share share{round_up(sizeof(float) * problem.roi_elements(), kScratchAlignment)};
  share.column_taps = share.row_taps + sizeof(Tap) * problem.map.height;
  share.columns = share.column_taps + sizeof(Tap) * problem.map.width * columns;
  share.bytes = round_up(share.columns + sizeof(Taps) * columns, kScratchAlignment);
  return share;
}

// Bands are whole lines, which share most of their geometry, unless one image would then leave threads idle.
Bands plan_bands(const RoiProblem& problem, int threads) {
  const CellGrid& grid = problem.groups;
  const int groups = ceil_div(grid.across, ceil_div(threads, grid.down)), per_line = ceil_div(grid.across, groups);
  const int64_t count = int64_t{problem.map.batch} * grid.down * per_line;
  return {groups,
          per_line,
          static_cast<int>(std::clamp<int64_t>(count, 1, threads)),
          count,
          round_up(size_of(problem.dtype) * groups * problem.plane_elements(), kScratchAlignment),
          int64_t{problem.roi_count} * problem.map.channels};
}

}  // namespace

size_t roi_scratch_bytes(const RoiProblem& problem, int threads, RoiPass pass) {
  const size_t shares = share_of(problem).bytes * threads;
  if (pass == RoiPass::backward || !pools_in_bands(problem)) return shares;
  const Bands bands = plan_bands(problem, threads);
  return shares + bands.plane_bytes * bands.threads + sizeof(float) * problem.bins() * bands.bin_stride;
}

Bands roi_bands(const Queue& queue, const RoiProblem& problem) {
  Bands bands = plan_bands(problem, queue.device.workers);
  bands.planes = queue.scratch.data() + share_of(problem).bytes * queue.device.workers;
  bands.values = reinterpret_cast<float*>(bands.planes + bands.plane_bytes * bands.threads);
  return bands;
}

RoiWorkspace roi_workspace(const Queue& queue, const RoiProblem& problem, int worker) {
  const Share share = share_of(problem);
  std::byte* first = queue.scratch.data() + share.bytes * worker;
  return {reinterpret_cast<float*>(first), reinterpret_cast<Tap*>(first + share.row_taps),
          reinterpret_cast<Tap*>(first + share.column_taps), reinterpret_cast<Taps*>(first + share.columns)};
}

}  // namespace ws::cpu
