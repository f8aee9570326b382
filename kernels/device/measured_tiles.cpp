#include "kernels/device/measured_tiles.h"

#include <algorithm>

namespace ws::cuda {

PathChoice choose_path(const Device& device, const Product& product, Feed feed, bool operands_suit,
                       const TileOverride& forced, std::span<const MeasuredTile> measured) {
  if (!takes_hopper_path(device, product, operands_suit, forced)) return {false, forced};
  const auto found = std::find_if(measured.begin(), measured.end(), [&](const MeasuredTile& row) {
    return row.feed == feed && row.multiprocessors == device.workers && row.rows == product.rows &&
           row.columns == product.columns && row.depth == product.depth && product.groups == 1;
  });
  if (found == measured.end() || forced.hopper_tile >= 0 || forced.splits > 0) return {true, forced};
  return {found->fastest.tile < 0, found->fastest};
}

}  // namespace ws::cuda
