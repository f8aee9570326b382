// What lies between the ranking and suppression kernels: a few thousand scattered reads each. Both back ends call
// step(item) once for every item, in any order.
#pragma once

#include <variant>

#include "kernels/boxes/boxes.h"
#include "kernels/class_nms/class_nms.h"

namespace ws {

struct BoxSide {
  float from, to;
};

// fminf and fmaxf turn NaN into a bound.
WS_HOST_DEVICE BoxSide decoded_side(float centre, float size, float shift, float log_growth, float extent) {
  constexpr float kMostLogGrowth = 4.135166556742356f;  // ln(1000 / 16)
  const float middle = centre + shift * size, half = 0.5f * size * expf(fminf(log_growth, kMostLogGrowth));
  return {fminf(fmaxf(middle - half, 0.0f), extent - 1), fminf(fmaxf(middle + half, 1.0f), extent)};
}

WS_HOST_DEVICE void store_box(BoxSide x, BoxSide y, float* box) {
  box[0] = x.from;
  box[1] = y.from;
  box[2] = x.to;
  box[3] = y.to;
}

// An item is one candidate of one image.
struct DecodeAnchors {
  AnyFloats codes;
  const float* anchors;
  const int64_t* ranked;
  float* boxes;
  MapSize map;  // Of the logits.
  int candidates, stride;
  ImageExtent image;

  WS_HOST_DEVICE void operator()(int64_t item) const {
    const auto index = static_cast<int>(ranked[item]);
    const int cell = index / map.channels, row = cell / map.width, column = cell % map.width;
    const float* size = anchors + int64_t{2} * (index % map.channels);
    const int64_t code = 4 * (item / candidates * map.height * map.width * map.channels + index);
    const auto step = static_cast<float>(stride);
    store_box(
        decoded_side((static_cast<float>(column) + 0.5f) * step, size[0], codes[code], codes[code + 2], image.width),
        decoded_side((static_cast<float>(row) + 0.5f) * step, size[1], codes[code + 1], codes[code + 3], image.height),
        boxes + 4 * item);
  }
};

// An item is one RoI.
struct ListRois {
  const float* boxes;
  const int64_t* kept;
  float* rois;
  int candidates, most_kept, capacity;

  WS_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t image = item / capacity, rank = item % capacity;
    const int64_t index = rank < most_kept ? kept[image * most_kept + rank] : -1;
    float* roi = rois + 5 * item;
    roi[0] = index < 0 ? -1.0f : static_cast<float>(image);
    for (int i = 0; i < 4; ++i)
      roi[1 + i] = index < 0 ? 0 : boxes[4 * (image * candidates + index) + i] - (i < 2 ? 0.0f : 1.0f);
  }
};

// An item is one of the scores that it writes.
struct RefineRois {
  const float* rois;
  AnyFloats probabilities, codes;
  float *boxes, *scores;
  int per_image, classes, box_sets;
  CodeScales scales;
  ImageExtent image;

  WS_HOST_DEVICE BoxSide side(const float* corner, int64_t code, float extent) const {
    const float size = corner[2] + 1 - corner[0];
    return decoded_side(corner[0] + 0.5f * size, size, scales.centre * codes[code], scales.size * codes[code + 2],
                        extent);
  }

  WS_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t rank = item % per_image, label = item / per_image % classes, batch = item / per_image / classes;
    const int64_t row = batch * per_image + rank, code = 4 * (row * box_sets + label);
    const float* roi = rois + 5 * row;
    scores[item] = roi[0] >= 0 ? probabilities[row * (classes + 1) + 1 + label] : -1.0f;
    if (label >= box_sets) return;
    store_box(side(roi + 1, code, image.width), side(roi + 2, code + 1, image.height),
              boxes + 4 * ((batch * box_sets + label) * per_image + rank));
  }
};

// There is one item.
struct SetLimits {
  NmsLimits fixed;
  const float* min_score;
  NmsLimits* limits;

  WS_HOST_DEVICE void operator()(int64_t) const {
    *limits = {fixed.most_kept, fixed.iou_threshold, fmaxf(*min_score, 0.0f)};
  }
};

// An item is one slot of one list that NMS has left.
struct ListKeptScores {
  const float* scores;
  const int64_t* kept;
  float* kept_scores;
  int size, most_kept;

  WS_HOST_DEVICE void operator()(int64_t item) const {
    kept_scores[item] = kept[item] < 0 ? NAN : scores[item / most_kept * size + kept[item]];
  }
};

// An item is one row of the results.
struct ListDetections {
  const float *candidates, *framing, *best_scores;
  const int64_t *kept, *best;
  float *boxes, *scores;
  int64_t *labels, *counts;
  int classes, box_sets, size, most_kept, ranked, capacity;

  WS_HOST_DEVICE bool is_used(int64_t image, int64_t rank) const {
    return rank < ranked && best_scores[image * ranked + rank] >= -INFINITY;
  }

  WS_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t image = item / capacity, rank = item % capacity;
    if (!is_used(image, rank)) {
      store_box({}, {}, boxes + 4 * item);
      scores[item] = 0;
      labels[item] = 0;
      if (rank == 0) counts[image] = 0;
      return;
    }
    const int64_t slot = best[image * ranked + rank], label = slot / most_kept;
    const int64_t index = kept[image * classes * most_kept + slot];
    const float* box = candidates + 4 * ((image * box_sets + (box_sets > 1 ? label : 0)) * size + index);
    for (int i = 0; i < 4; ++i) {
      boxes[4 * item + i] =
          framing ? fminf(box[i] * framing[4 * image + i % 2], framing[4 * image + 2 + i % 2]) : box[i];
    }
    scores[item] = best_scores[image * ranked + rank];
    labels[item] = label;
    if (!is_used(image, rank + 1)) counts[image] = rank + 1;
  }
};

using BoxStep = std::variant<DecodeAnchors, ListRois, RefineRois, SetLimits, ListKeptScores, ListDetections>;

void run_box_step(const Queue& queue, int64_t items, const BoxStep& step);

namespace cuda {
void run_box_step(const Queue& queue, int64_t items, const BoxStep& step);
}

}  // namespace ws
