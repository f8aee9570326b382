#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "kernels/core/error.h"

namespace ws {

// The sizes of a dense row-major tensor. Construction checks the limits, so products of sizes cannot overflow.
class Shape {
 public:
  static constexpr int kMaxRank = 6;
  static constexpr int64_t kMaxSize = int64_t{1} << 30;
  static constexpr int64_t kMaxCount = int64_t{1} << 40;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return sizes_[axis]; }
  int64_t back() const { return rank_ > 0 ? sizes_[rank_ - 1] : 1; }
  std::span<const int64_t> sizes() const { return {sizes_.data(), static_cast<size_t>(rank_)}; }
  int64_t count() const;
  std::string text() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

// A channels-last feature map's sizes, by name.
struct MapSize {
  int batch, height, width, channels;
};

// Refuses other ranks, and maps of more than 2^30 pixels in all: kernels number pixels in 32 bits.
MapSize map_size(std::string_view name, const Shape& shape);

}  // namespace ws

template <>
struct fmt::formatter<ws::Shape> {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(const ws::Shape& shape, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", shape.text());
  }
};
