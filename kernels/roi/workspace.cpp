#include "kernels/roi/workspace.h"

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

}  // namespace

size_t roi_scratch_bytes(const RoiProblem& problem, int threads) { return share_of(problem).bytes * threads; }

RoiWorkspace roi_workspace(const Queue& queue, const RoiProblem& problem, int worker) {
  const Share share = share_of(problem);
  std::byte* first = queue.scratch.data() + share.bytes * worker;
  return {reinterpret_cast<float*>(first), reinterpret_cast<Tap*>(first + share.row_taps),
          reinterpret_cast<Tap*>(first + share.column_taps), reinterpret_cast<Taps*>(first + share.columns)};
}

}  // namespace ws::cpu
