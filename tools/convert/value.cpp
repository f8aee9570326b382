#include "tools/convert/value.h"

#include <algorithm>
#include <numeric>

#include "kernels/copy/strided.h"

namespace ws::convert {

Order plain_order(int rank) {
  require_supported(rank <= Shape::kMaxRank, "a tensor has {} dimensions, expected at most {}", rank, Shape::kMaxRank);
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channels_last_order(int rank) {
  Order order = plain_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

int axis_among(int64_t index, int rank) {
  require(index >= -rank && index < rank, "an axis is {}, but there are {} dimensions", index, rank);
  return static_cast<int>(index < 0 ? index + rank : index);
}

Shape Value::shape() const { return in_source_order(stored.shape, order).shape; }

int Value::axis(int64_t index) const { return axis_among(index, rank()); }

int Value::stored_axis(int64_t index) const {
  return static_cast<int>(std::find(order.begin(), order.end(), axis(index)) - order.begin());
}

}  // namespace ws::convert
