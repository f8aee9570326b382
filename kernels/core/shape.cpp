#include "kernels/core/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace ws {

Shape::Shape(std::span<const int64_t> sizes) {
  require(sizes.size() <= kMaxRank, "a tensor has {} dimensions, expected at most {}", sizes.size(), kMaxRank);
  rank_ = static_cast<int>(sizes.size());
  std::copy(sizes.begin(), sizes.end(), sizes_.begin());
  int64_t product = 1;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= kMaxSize, "shape is {}, expected sizes from 0 to 2^30", *this);
    const int64_t factor = std::max<int64_t>(size, 1);
    require(factor <= kMaxCount / product, "shape is {}, expected at most 2^40 elements", *this);
    product *= factor;
  }
}

int64_t Shape::count() const {
  return std::accumulate(sizes_.begin(), sizes_.begin() + rank_, int64_t{1}, std::multiplies<>());
}

std::string Shape::text() const { return fmt::format("[{}]", fmt::join(sizes(), ", ")); }

MapSize map_size(std::string_view name, const Shape& shape) {
  require(shape.rank() == 4, "{} is {}, expected [batch, height, width, channels]", name, shape);
  require(shape[0] * shape[1] * shape[2] <= Shape::kMaxSize, "{} is {}, expected at most 2^30 pixels", name, shape);
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
          static_cast<int>(shape[3])};
}

}  // namespace ws
