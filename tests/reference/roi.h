// The RoI operators, each from its own definition. Features are [N, H, W, C], offsets [K, down, across, 2 * classes].
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/reference/tensor.h"

namespace ws::reference {

struct Roi {
  std::string op;  // As the library's RoiOp spells it.
  int height = 1, width = 1;
  double scale = 1;
  int ratio = 0;
  bool aligned = true;
  int group_size = 0;
  double gamma = 0.1;
  bool clockwise = false;
  Tensor features, rois, offsets;

  struct Gradients {
    Tensor features, offsets;
  };

  Shape output_shape() const { return {rois.shape[0], height, width, features.shape[3] / groups(0) / groups(1)}; }

  Tensor forward() const {
    Tensor result(output_shape());
    const bool by_corner = op == "align_max_corner", maximum = op.find("max") != std::string::npos;
    each_element([&](const Element& element, const Bin& bin) {
      double sum = 0, best = -INFINITY;
      for (const Sample& sample : bin.samples) {
        double value = 0;
        for (const Term& term : sample) {
          value += term.weight * read(element, term);
          if (by_corner) best = std::max(best, term.weight * read(element, term));
        }
        // A sample on a pixel's row or column has corners of weight 0, and one outside has only those.
        if (!by_corner || sample.size() < 4) best = std::max(best, by_corner ? 0 : value);
        sum += value;
      }
      if (!bin.samples.empty()) result[element.index] = maximum ? best : sum / static_cast<double>(bin.samples.size());
    });
    return result;
  }

  Gradients backward(const Tensor& incoming) const {
    Gradients result{Tensor(features.shape), offsets.empty() ? Tensor() : Tensor(offsets.shape)};
    const bool maximum = op.starts_with("max_pool");
    each_element([&](const Element& element, const Bin& bin) {
      if (maximum && !bin.samples.empty()) {
        const auto winner = std::max_element(bin.samples.begin(), bin.samples.end(), [&](const auto& a, const auto& b) {
          return read(element, a[0]) < read(element, b[0]);
        });
        result.features[index_of(element, winner->front())] += incoming[element.index];
        return;
      }
      for (const Sample& sample : bin.samples) {
        const double share = incoming[element.index] / static_cast<double>(bin.samples.size());
        for (const Term& term : sample) {
          result.features[index_of(element, term)] += share * term.weight;
          if (offsets.empty()) continue;
          result.offsets[element.offset] += share * term.by_dx * read(element, term);
          result.offsets[element.offset + 1] += share * term.by_dy * read(element, term);
        }
      }
    });
    return result;
  }

  // The columns that RoIRotate fills.
  int crop_width(int64_t k) const {
    const double w = rois[6 * k + 3], h = rois[6 * k + 4];
    return w > 0 && h > 0 ? static_cast<int>(std::clamp<double>(std::ceil(height * w / h), 1, width)) : 0;
  }

  struct Term {
    int64_t y, x;
    double weight, by_dy = 0, by_dx = 0;  // And its derivatives by the bin's offset.
  };

  using Sample = std::vector<Term>;

  struct Bin {
    std::vector<Sample> samples;
  };

  struct Element {
    int64_t index, image, channel, offset;
  };

  // Axis 0 is y and axis 1 is x.
  int bins(int axis) const { return axis == 0 ? height : width; }
  int64_t extent(int axis) const { return features.shape[1 + axis]; }
  bool rotated() const { return op == "align_rotated" || op == "rotate"; }
  int groups(int axis) const {
    return op.find("ps_") == std::string::npos ? 1 : group_size > 0 ? group_size : bins(axis);
  }

  int64_t index_of(const Element& at, const Term& term) const {
    return features.index_of(at.image, term.y, term.x, at.channel);
  }

  double read(const Element& at, const Term& term) const { return features[index_of(at, term)]; }

  template <class Visit>
  void each_element(const Visit& visit) const {
    const Shape shape = output_shape();
    const int64_t classes = offsets.empty() ? 1 : offsets.shape[3] / 2, class_channels = shape[3] / classes;
    for (int64_t cell = 0; cell < shape[0] * height * width * classes; ++cell) {
      const int64_t k = cell / classes / width / height, i = cell / classes / width % height,
                    j = cell / classes % width;
      const int64_t offset = offsets.empty() ? 0
                                             : offsets.index_of(k, i * offsets.shape[1] / height,
                                                                j * offsets.shape[2] / width, 2 * (cell % classes));
      const Bin bin = op.find("pool") != std::string::npos && !op.starts_with("deform") ? pixel_bin(k, i, j)
                                                                                        : sampled_bin(k, i, j, offset);
      for (int64_t member = 0; member < class_channels; ++member) {
        const int64_t c = cell % classes * class_channels + member;
        visit(Element{cell * class_channels + member, static_cast<int64_t>(rois[k * rois.shape[1]]),
                      (c * groups(0) + i * groups(0) / height) * groups(1) + j * groups(1) / width, offset},
              bin);
      }
    }
  }

  std::pair<int64_t, int64_t> pixel_range(int64_t k, int axis, int64_t bin) const {
    const double from = rois[5 * k + 2 - axis], to = rois[5 * k + 4 - axis], j = static_cast<double>(bin);
    double low = 0, high = 0, limit = static_cast<double>(extent(axis));
    if (op == "max_pool" || op == "ps_pool_torchvision") {
      const double start = std::round(scale * from);
      const double size = std::max(std::round(scale * to) - start + (op == "max_pool" ? 1 : 0), 1.0);
      const float length = static_cast<float>(size) / static_cast<float>(bins(axis));  // This rule is defined in fp32.
      low = start + std::floor(static_cast<float>(j) * length);
      high = start + std::ceil(static_cast<float>(j + 1) * length);
      if (op == "ps_pool_torchvision") limit -= 1;
    } else {
      const double start = scale * (op == "ps_pool" ? std::round(from) : from);
      const double size =
          op == "ps_pool" ? std::max(scale * (std::round(to) + 1) - start, 0.1) : scale * (to + 1) - start;
      if (size <= 0) return {0, 0};
      low = std::floor(start + j * size / bins(axis));
      high = std::ceil(start + (j + 1) * size / bins(axis));
    }
    return {static_cast<int64_t>(std::clamp(low, 0.0, limit)), static_cast<int64_t>(std::clamp(high, 0.0, limit))};
  }

  Bin pixel_bin(int64_t k, int64_t i, int64_t j) const {
    const auto [top, bottom] = pixel_range(k, 0, i);
    const auto [left, right] = pixel_range(k, 1, j);
    Bin bin;
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) bin.samples.push_back({{y, x, 1}});
    }
    return bin;
  }

  struct Positions {
    std::vector<double> at;
    double per_offset;
  };

  Positions positions(int64_t k, int axis, int64_t bin, int64_t offset) const {
    const bool shifted = aligned || !op.starts_with("align"), paper = op == "deform_ps_pool";
    double start = 0, size = 0;
    if (rotated()) {
      size = scale * rois[6 * k + 4 - axis];
    } else if (paper) {
      start = scale * std::round(rois[5 * k + 2 - axis]) - 0.5;
      size = std::max(scale * (std::round(rois[5 * k + 4 - axis]) + 1) - 0.5 - start, 0.1);
    } else {
      start = scale * rois[5 * k + 2 - axis] - (shifted ? 0.5 : 0);
      size = scale * (rois[5 * k + 4 - axis] - rois[5 * k + 2 - axis]);
    }
    if (!shifted) size = std::max(size, 1.0);
    if (rotated()) start = -size / 2;
    if (!offsets.empty()) start += gamma * size * offsets[offset + 1 - axis];
    const double cells = op == "rotate" && axis == 1 ? crop_width(k) : bins(axis), j = static_cast<double>(bin);
    const double count = op == "rotate" ? 1 : ratio > 0 ? ratio : paper ? 1 : std::ceil(size / cells);
    Positions result{{}, gamma * size};
    for (int m = 0; m < count && j < cells; ++m) {
      const double at = start + (j + (m + (paper ? 0 : 0.5)) / count) * size / cells;
      if (!paper || (at >= -0.5 && at <= static_cast<double>(extent(axis)) - 0.5)) result.at.push_back(at);
    }
    return result;
  }

  struct Tent {
    int64_t pixel;
    double weight, slope;
  };

  std::vector<Tent> tents(double at, int axis) const {
    const double last = static_cast<double>(extent(axis) - 1);
    if (at < -1 || at > last + 1) return {};
    const double clipped = op == "rotate" ? at : std::clamp(at, 0.0, last), slope = at >= 0 && at < last ? 1 : 0;
    std::vector<Tent> result;
    for (const double pixel : {std::floor(clipped), std::floor(clipped) + 1}) {
      if (pixel < 0 || pixel > last) continue;
      result.push_back({static_cast<int64_t>(pixel), 1 - std::abs(clipped - pixel), pixel > clipped ? slope : -slope});
    }
    return result;
  }

  Bin sampled_bin(int64_t k, int64_t i, int64_t j, int64_t offset) const {
    const Positions ys = positions(k, 0, i, offset), xs = positions(k, 1, j, offset);
    Bin bin;
    for (const double local_y : ys.at) {
      for (const double local_x : xs.at) {
        double y = local_y, x = local_x;
        if (rotated()) {
          const double angle = rois[6 * k + 5] * (clockwise ? -1 : 1), shift = aligned || op == "rotate" ? 0.5 : 0;
          x = scale * rois[6 * k + 1] - shift + local_x * std::cos(angle) + local_y * std::sin(angle);
          y = scale * rois[6 * k + 2] - shift - local_x * std::sin(angle) + local_y * std::cos(angle);
        }
        Sample& sample = bin.samples.emplace_back();
        for (const Tent& row : tents(y, 0)) {
          for (const Tent& column : tents(x, 1)) {
            sample.push_back({row.pixel, column.pixel, row.weight * column.weight,
                              row.slope * column.weight * ys.per_offset, row.weight * column.slope * xs.per_offset});
          }
        }
      }
    }
    return bin;
  }
};

}  // namespace ws::reference
