// NMS over polygons. Intersections are clipped triangle by triangle, which is not how the library finds them.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/reference/tensor.h"

namespace ws::reference {

struct Vertex {
  double x, y;
};

using Ring = std::vector<Vertex>;

inline double turn(Vertex a, Vertex b, Vertex c) { return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x); }

inline double signed_area(const Ring& ring) {
  double sum = 0;
  for (size_t i = 2; i < ring.size(); ++i) sum += turn(ring[0], ring[i - 1], ring[i]) / 2;
  return sum;
}

// Rows of 4 are corners, rows of 5 are rotated counter-clockwise, and rows of 8 are vertices.
inline std::vector<Ring> rings_of(const Tensor& boxes) {
  std::vector<Ring> rings;
  for (int64_t row = 0; row < boxes.shape[0]; ++row) {
    const double* v = &boxes.values[row * boxes.shape[1]];
    if (boxes.shape[1] == 4) {
      rings.push_back({{v[0], v[1]}, {v[2], v[1]}, {v[2], v[3]}, {v[0], v[3]}});
    } else if (boxes.shape[1] == 8) {
      rings.push_back({{v[0], v[1]}, {v[2], v[3]}, {v[4], v[5]}, {v[6], v[7]}});
    } else {
      const auto corner = [&](double x, double y) {
        return Vertex{v[0] + x * v[2] * std::cos(v[4]) + y * v[3] * std::sin(v[4]),
                      v[1] - x * v[2] * std::sin(v[4]) + y * v[3] * std::cos(v[4])};
      };
      rings.push_back({corner(-.5, -.5), corner(.5, -.5), corner(.5, .5), corner(-.5, .5)});
    }
  }
  return rings;
}

inline Ring clipped(Ring ring, const Ring& triangle) {
  const double inwards = signed_area(triangle) > 0 ? 1 : -1;
  for (int side = 0; side < 3; ++side) {
    Ring inside;
    for (size_t i = 0; i < ring.size(); ++i) {
      const Vertex p = ring[i], q = ring[(i + 1) % ring.size()];
      const double at_p = inwards * turn(triangle[side], triangle[(side + 1) % 3], p);
      const double at_q = inwards * turn(triangle[side], triangle[(side + 1) % 3], q);
      if (at_p >= 0) inside.push_back(p);
      if ((at_p >= 0) == (at_q >= 0)) continue;
      const double share = at_p / (at_p - at_q);
      inside.push_back({p.x + (q.x - p.x) * share, p.y + (q.y - p.y) * share});
    }
    ring = inside;
  }
  return ring;
}

inline bool crosses_itself(const Ring& r) {
  const auto cross = [](Vertex a, Vertex b, Vertex c, Vertex d) {
    return turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
  };
  return cross(r[0], r[1], r[2], r[3]) || cross(r[1], r[2], r[3], r[0]);
}

inline bool wholly_before(const Ring& a, const Ring& b, double Vertex::*axis) {
  return std::max({a[0].*axis, a[1].*axis, a[2].*axis, a[3].*axis}) <=
         std::min({b[0].*axis, b[1].*axis, b[2].*axis, b[3].*axis});
}

inline double iou(const Ring& a, const Ring& b) {
  if (wholly_before(a, b, &Vertex::x) || wholly_before(b, a, &Vertex::x) || wholly_before(a, b, &Vertex::y) ||
      wholly_before(b, a, &Vertex::y) || crosses_itself(a) || crosses_itself(b)) {
    return 0;
  }
  double common = 0;
  for (const Ring& triangle : {Ring{b[0], b[1], b[2]}, Ring{b[0], b[2], b[3]}}) {
    const double area = signed_area(triangle);
    if (area != 0) common += (area > 0 ? 1 : -1) * signed_area(clipped(a, triangle));
  }
  return common == 0 ? 0 : std::abs(common) / (std::abs(signed_area(a)) + std::abs(signed_area(b)) - std::abs(common));
}

// `classes` may be empty. Scores are not NaN.
inline std::vector<double> nms(const std::vector<Ring>& rings, const std::vector<double>& scores,
                               const std::vector<double>& classes, double threshold) {
  std::vector<size_t> order(rings.size()), kept;
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  for (const size_t index : order) {
    const auto suppresses = [&](size_t other) {
      return (classes.empty() || classes[other] == classes[index]) && iou(rings[other], rings[index]) > threshold;
    };
    if (std::none_of(kept.begin(), kept.end(), suppresses)) kept.push_back(index);
  }
  return {kept.begin(), kept.end()};
}

inline Ring nearest_order(Ring ring, const Ring& target) {
  Ring best;
  double least = INFINITY;
  for (int order = 0; order < 8; ++order) {
    double distance = 0;
    for (int i = 0; i < 4; ++i) distance += std::pow(ring[i].x - target[i].x, 2) + std::pow(ring[i].y - target[i].y, 2);
    if (distance < least) {
      least = distance;
      best = ring;
    }
    std::rotate(ring.begin(), ring.begin() + 1, ring.end());
    if (order == 3) std::reverse(ring.begin(), ring.end());
  }
  return best;
}

struct ScoredQuads {
  Tensor quads, scores;
};

inline ScoredQuads locality_nms(const Tensor& quads, const Tensor& scores, double threshold, double least_score) {
  const std::vector<Ring> rows = rings_of(quads);
  std::vector<Ring> merged;
  std::vector<double> sums;
  for (size_t row = 0; row < rows.size(); ++row) {
    const double score = scores.values[row];
    if (!(score > least_score)) continue;
    if (merged.empty() || !(iou(merged.back(), rows[row]) > threshold)) {
      merged.push_back(rows[row]);
      sums.push_back(score);
      continue;
    }
    const Ring paired = nearest_order(rows[row], merged.back());
    for (int i = 0; i < 4; ++i) {
      Vertex& mean = merged.back()[i];
      mean = {(mean.x * sums.back() + paired[i].x * score) / (sums.back() + score),
              (mean.y * sums.back() + paired[i].y * score) / (sums.back() + score)};
    }
    sums.back() += score;
  }
  const std::vector<double> kept = nms(merged, sums, {}, threshold);
  ScoredQuads result{Tensor({std::ssize(kept), 8}), Tensor(Shape{std::ssize(kept)})};
  for (int64_t rank = 0; rank < std::ssize(kept); ++rank) {
    const auto index = static_cast<size_t>(kept[rank]);
    result.scores[rank] = sums[index];
    for (int i = 0; i < 8; ++i) result.quads[rank * 8 + i] = i % 2 ? merged[index][i / 2].y : merged[index][i / 2].x;
  }
  return result;
}

}  // namespace ws::reference
