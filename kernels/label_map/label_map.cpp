#include "kernels/label_map/label_map.h"

namespace ws {

void label_map(const Queue& queue, Point cells_per_pixel, const ConstView& scores, const View& labels) {
  require_floats("scores", scores);
  const MapSize in = map_size("scores", scores.shape);
  require(in.height > 0 && in.width > 0 && in.channels > 0 && in.channels <= kMaxLabels,
          "scores is {}, expected some cells of 1 to {} classes", scores.shape, kMaxLabels);
  require_tensor("labels", labels, DType::u8, {in.batch, labels.shape[1], labels.shape[2]});
  require(cells_per_pixel.y > 0 && cells_per_pixel.x > 0, "there are {} by {} cells to a pixel, expected more than 0",
          cells_per_pixel.x, cells_per_pixel.y);
  if (labels.shape.count() == 0) return;
  (queue.is_cuda() ? cuda::label_map : cpu::label_map)(queue, {{scores.data, scores.dtype},
                                                               labels.as<uint8_t>(),
                                                               in,
                                                               static_cast<int>(labels.shape[1]),
                                                               static_cast<int>(labels.shape[2]),
                                                               cells_per_pixel});
}

}  // namespace ws
