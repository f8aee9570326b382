// Proposals, R-FCN's vote, refinement, the choice of detections and label maps, each from its definition.
#pragma once

#include <array>

#include "tests/reference/nms.h"
#include "tests/reference/roi.h"

namespace ws::reference {

using Corners = std::array<double, 4>;

inline Corners decoded(const Corners& box, const Corners& code, double height, double width) {
  Corners result;
  for (const int axis : {0, 1}) {
    const double size = box[axis + 2] - box[axis], centre = box[axis] + size * (0.5 + code[axis]);
    const double grown = size * std::min(std::exp(code[axis + 2]), 62.5), extent = axis == 0 ? width : height;
    result[axis] = std::clamp(centre - grown / 2, 0.0, extent - 1);
    result[axis + 2] = std::clamp(centre + grown / 2, 1.0, extent);
  }
  return result;
}

inline Corners corners_at(const Tensor& tensor, int64_t first) {
  return {tensor[first], tensor[first + 1], tensor[first + 2], tensor[first + 3]};
}

inline Ring ring_of(const Corners& box) { return rings_of({{1, 4}, {box.begin(), box.end()}})[0]; }

// Rows of image, x1, y1, x2 - 1, y2 - 1, for a stride of 16.
inline Tensor proposals(const Tensor& logits, const Tensor& codes, const Tensor& anchors, int64_t candidates,
                        int64_t capacity, double threshold) {
  const int64_t images = logits.shape[0], columns = logits.shape[2], shapes = logits.shape[3];
  const int64_t count = logits.shape.count() / images;
  Tensor rois({images * capacity, 5});
  for (int64_t image = 0; image < images; ++image) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), image * count);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return logits[a] > logits[b]; });
    order.resize(std::min(count, candidates));
    std::vector<Corners> boxes;
    std::vector<Ring> rings;
    std::vector<double> scores;
    for (const int64_t index : order) {
      const int64_t cell = index % count / shapes, row = cell / columns;
      const double x = 16.0 * static_cast<double>(cell % columns) + 8, y = 16.0 * static_cast<double>(row) + 8;
      const double width = anchors[index % shapes * 2], height = anchors[index % shapes * 2 + 1];
      boxes.push_back(decoded({x - width / 2, y - height / 2, x + width / 2, y + height / 2},
                              corners_at(codes, 4 * index), 16.0 * static_cast<double>(logits.shape[1]),
                              16.0 * static_cast<double>(columns)));
      rings.push_back(ring_of(boxes.back()));
      scores.push_back(logits[index]);
    }
    const std::vector<double> kept = nms(rings, scores, {}, threshold);
    for (int64_t rank = 0; rank < capacity; ++rank) {
      double* roi = &rois[5 * (image * capacity + rank)];
      roi[0] = rank < std::ssize(kept) ? static_cast<double>(image) : -1;
      for (int i = 0; i < 4 && roi[0] >= 0; ++i) roi[1 + i] = boxes[static_cast<size_t>(kept[rank])][i] - (i >= 2);
    }
  }
  return rois;
}

// [K, planes]: the mean over the bins of position-sensitive maps. `offset_maps` may be empty.
inline Tensor voted(const Tensor& maps, const Tensor& offset_maps, const Tensor& rois, int bins, int samples,
                    double gamma) {
  Roi pooling{"deform_ps_pool", bins, bins, 1.0 / 16, samples, true, 0, gamma};
  pooling.rois = rois;
  for (int64_t at = 0; at < rois.shape.count(); at += 5) {  // An unused RoI pools nothing.
    if (rois[at] < 0) std::ranges::copy(std::array{0.0, 1e6, 1e6, 1e6, 1e6}, &pooling.rois[at]);
  }
  if (!offset_maps.empty()) {
    pooling.features = offset_maps;
    pooling.offsets = pooling.forward();
  }
  pooling.features = maps;
  const Tensor pooled = pooling.forward();
  const int64_t planes = pooled.shape[3];
  Tensor votes({rois.shape[0], planes});
  for (int64_t i = 0; i < pooled.shape.count(); ++i)
    votes[i / planes / bins / bins * planes + i % planes] += pooled[i] / (bins * bins);
  return votes;
}

struct Detections {
  Tensor boxes, scores, labels, counts;
};

inline Detections detections(const Tensor& boxes, const Tensor& scores, double threshold, double least,
                             int64_t capacity) {
  const int64_t images = scores.shape[0], classes = scores.shape[1], size = scores.shape[2];
  Detections result{Tensor({images, capacity, 4}), Tensor({images, capacity}), Tensor({images, capacity}),
                    Tensor({images})};
  for (int64_t image = 0; image < images; ++image) {
    std::vector<Corners> corners;
    std::vector<Ring> rings;
    std::vector<double> admitted, labels;
    for (int64_t i = 0; i < classes * size; ++i) {
      const int64_t label = i / size;
      if (!(scores[image * classes * size + i] > least)) continue;
      corners.push_back(corners_at(boxes, boxes.index_of(image, label % boxes.shape[1], i % size, 0)));
      rings.push_back(ring_of(corners.back()));
      admitted.push_back(scores[image * classes * size + i]);
      labels.push_back(static_cast<double>(label));
    }
    const std::vector<double> kept = nms(rings, admitted, labels, threshold);
    for (int64_t rank = 0; rank < std::min(capacity, std::ssize(kept)); ++rank, ++result.counts[image]) {
      const auto index = static_cast<size_t>(kept[rank]);
      std::ranges::copy(corners[index], &result.boxes[4 * (image * capacity + rank)]);
      result.scores[image * capacity + rank] = admitted[index];
      result.labels[image * capacity + rank] = labels[index];
    }
  }
  return result;
}

// [N, height, width, classes], of which a label map takes the largest.
inline Tensor enlarged_scores(const Tensor& scores, int64_t height, int64_t width, double step_y, double step_x) {
  const auto weight = [](int64_t pixel, double step, int64_t cell, int64_t cells) {
    const double position =
        std::clamp((static_cast<double>(pixel) + 0.5) * step - 0.5, 0.0, static_cast<double>(cells - 1));
    return std::max(0.0, 1 - std::abs(position - static_cast<double>(cell)));
  };
  const Shape& shape = scores.shape;
  return tabulate({shape[0], height, width, shape[3]}, [&](int64_t image, int64_t y, int64_t x, int64_t label) {
    double sum = 0;
    for (int64_t row = 0; row < shape[1]; ++row) {
      for (int64_t column = 0; column < shape[2]; ++column)
        sum += weight(y, step_y, row, shape[1]) * weight(x, step_x, column, shape[2]) *
               scores.at(image, row, column, label);
    }
    return sum;
  });
}

}  // namespace ws::reference
