#pragma once

#include <numbers>

#include "tests/reference/nms.h"

namespace ws::reference {

// [1, height, width, 6] logits to [words, 6] of x, y, width, height, angle and score.
inline Tensor word_boxes(const Tensor& geometry, double threshold, double iou_threshold) {
  struct Cell {
    double x, y, score, along;
  };
  std::vector<Cell> cells;
  std::vector<double> corners, scores;
  for (int64_t row = 0; row < geometry.shape[1]; ++row) {
    for (int64_t column = 0; column < geometry.shape[2]; ++column) {
      const auto value = [&](int64_t channel) { return 1 / (1 + std::exp(-geometry.at(0, row, column, channel))); };
      if (!(value(0) > threshold)) continue;
      const double t = 640 * value(1), b = 640 * value(2), l = 640 * value(3), r = 640 * value(4);
      const double angle = (value(5) - 0.5) * std::numbers::pi / 2;
      const Cell cell{4.0 * static_cast<double>(column), 4.0 * static_cast<double>(row), value(0), l / (l + r)};
      for (const Vertex offset : {Vertex{-l, -t}, Vertex{r, -t}, Vertex{r, b}, Vertex{-l, b}}) {
        corners.push_back(cell.x + offset.x * std::cos(angle) - offset.y * std::sin(angle));
        corners.push_back(cell.y + offset.x * std::sin(angle) + offset.y * std::cos(angle));
      }
      cells.push_back(cell);
      scores.push_back(cell.score);
    }
  }
  const Tensor quads({std::ssize(cells), 8}, corners);
  const std::vector<Ring> rings = rings_of(quads);
  std::vector<double> boxes;
  for (const Ring& kept : rings_of(locality_nms(quads, {{std::ssize(cells)}, scores}, iou_threshold, 0).quads)) {
    const double reach = std::hypot(kept[3].x - kept[0].x, kept[3].y - kept[0].y);
    const auto is_near = [&](double position, double Vertex::*axis) {
      const auto [least, most] = std::minmax({kept[0].*axis, kept[1].*axis, kept[2].*axis, kept[3].*axis});
      return position >= least - reach && position < most + reach;
    };
    Ring q(4);
    double weights[4] = {}, score = 0, voters = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      const Cell& cell = cells[i];
      if (!is_near(cell.x, &Vertex::x) || !is_near(cell.y, &Vertex::y) || iou(kept, rings[i]) <= iou_threshold)
        continue;
      for (int corner = 0; corner < 4; ++corner) {
        const double weight = cell.score * std::pow(corner % 3 == 0 ? 1 - cell.along : cell.along, 2);
        q[corner] = {q[corner].x + weight * rings[i][corner].x, q[corner].y + weight * rings[i][corner].y};
        weights[corner] += weight;
      }
      score += cell.score;
      ++voters;
    }
    for (int corner = 0; corner < 4; ++corner)
      q[corner] = {q[corner].x / weights[corner], q[corner].y / weights[corner]};
    const Vertex start{(q[0].x + q[3].x) / 2, (q[0].y + q[3].y) / 2}, end{(q[1].x + q[2].x) / 2, (q[1].y + q[2].y) / 2};
    const double width = std::hypot(end.x - start.x, end.y - start.y);
    boxes.insert(boxes.end(), {(start.x + end.x) / 2, (start.y + end.y) / 2, width, std::abs(signed_area(q)) / width,
                               std::atan2(end.y - start.y, end.x - start.x), score / voters});
  }
  return {{std::ssize(boxes) / 6, 6}, boxes};
}

}  // namespace ws::reference
