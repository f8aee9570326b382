#include "kernels/nonzero/nonzero.h"

#include <algorithm>

namespace ws {

void nonzero(const Queue& queue, const ConstView& input, const View& places, const View& count) {
  const int64_t elements = input.shape.count();
  require(input.shape.rank() > 0, "the input has no dimensions, expected at least one");
  require_tensor("input", input, input.dtype, input.shape);
  require_tensor("places", places, DType::i64, {elements, input.shape.rank()});
  require_tensor("count", count, DType::i64, {1});
  require_scratch(queue, kNonzeroScratchBytes);
  if (elements == 0) return zero(queue, count.data, count.bytes());
  const auto bytes = static_cast<int>(size_of(input.dtype));
  const int64_t part_elements = round_up(ceil_div(elements, kMaxNonzeroParts), queue.is_cuda() ? 256 : 1 << 14);
  NonzeroProblem problem{.input = input.data,
                         .element_bytes = bytes,
                         .magnitude_bits = UINT64_MAX >> (64 - 8 * bytes + is_float(input.dtype)),
                         .rank = input.shape.rank(),
                         .parts = static_cast<int>(ceil_div(elements, part_elements)),
                         .elements = elements,
                         .part_elements = part_elements,
                         .part_counts = reinterpret_cast<int64_t*>(queue.scratch.data()),
                         .places = places.as<int64_t>(),
                         .count = count.as<int64_t>()};
  std::copy_n(input.shape.sizes().begin(), problem.rank, problem.sizes);
  (queue.is_cuda() ? cuda::nonzero : cpu::nonzero)(queue, problem);
}

}  // namespace ws
