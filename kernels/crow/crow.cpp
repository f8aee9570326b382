#include "kernels/crow/crow.h"

#include <algorithm>

#include "kernels/core/arithmetic.h"

namespace ws {
namespace {

constexpr int kLeastPartPixels = 16;

// Enough parts in all to keep every worker busy.
int wanted_parts(const Device& device) { return 4 * device.workers; }

}  // namespace

size_t crow_scratch_bytes(const Device& device, const Shape& features) {
  const MapSize map = map_size("features", features);
  return sizeof(float) * (map.batch + wanted_parts(device)) * (size_t{2} * map.channels + 1);
}

void crow(const Queue& queue, const CrowParams& params, const ConstView& features, const View& output) {
  require_floats("features", features);
  const MapSize map = map_size("features", features.shape);
  require_tensor("output", output, DType::f32, {map.batch, map.channels});
  if (features.shape.count() == 0) return zero(queue, output.data, output.bytes());
  require_scratch(queue, crow_scratch_bytes(queue.device, features.shape));
  const int pixels = map.height * map.width;
  const int part_pixels = std::max(kLeastPartPixels, ceil_div(pixels, ceil_div(wanted_parts(queue.device), map.batch)));
  const int parts = ceil_div(pixels, part_pixels);
  const int64_t values = int64_t{map.batch} * parts * map.channels;
  auto* sums = reinterpret_cast<float*>(queue.scratch.data());
  (queue.is_cuda() ? cuda::crow : cpu::crow)(
      queue, {params, features.dtype, features.data, output.as<float>(), map.batch, pixels, map.channels, parts,
              part_pixels, sums, sums + values, sums + 2 * values});
}

}  // namespace ws
