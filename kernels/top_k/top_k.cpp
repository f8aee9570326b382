#include "kernels/top_k/top_k.h"

namespace ws {

size_t top_k_scratch_bytes(const Device& device, const Shape& scores, int64_t k) {
  require(scores.rank() == 2 && scores.count() <= Shape::kMaxSize,
          "scores is {}, expected [rows, count] with at most 2^30 in all", scores);
  require(k >= 0 && k <= scores[1], "k is {}, expected 0 to {}", k, scores[1]);
  if (scores[0] * k == 0) return 0;
  return (device.is_cuda() ? cuda::top_k_scratch_bytes : cpu::top_k_scratch_bytes)(device, scores[0], scores[1], k);
}

void top_k(const Queue& queue, const ConstView& scores, const View& values, const View& indices) {
  const int64_t rows = scores.shape[0], k = values.shape.back();
  require_scratch(queue, top_k_scratch_bytes(queue.device, scores.shape, k));
  require_tensor("scores", scores, DType::f32, scores.shape);
  require_tensor("values", values, DType::f32, {rows, k});
  require_tensor("indices", indices, DType::i64, {rows, k});
  if (rows * k == 0) return;
  (queue.is_cuda() ? cuda::top_k : cpu::top_k)(
      queue, {scores.as<float>(), values.as<float>(), indices.as<int64_t>(), rows, scores.shape[1], k});
}

}  // namespace ws
