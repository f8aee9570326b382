// The CPU kernel's record of the shapes kept so far: one list for each class, stored by column for vector loads.
#pragma once

#include "kernels/nms/geometry.h"

namespace ws::cpu {

struct KeptLists {
  static constexpr int kPadding = 64;  // Of each column, so that a whole vector can be loaded at any slot.

  float *left, *top, *right, *bottom, *area;
  Polygon* polygons;  // Null for upright boxes.

  void put(int slot, const Outline& outline) const {
    left[slot] = outline.bounds.left;
    top[slot] = outline.bounds.top;
    right[slot] = outline.bounds.right;
    bottom[slot] = outline.bounds.bottom;
    area[slot] = outline.bounds.area;
    if (polygons) polygons[slot] = outline.polygon;
  }
};

struct Slots {
  int first, end;
};

// Whether the IoU of `outline` with any shape in `slots` is above the threshold.
using OverlapSearch = bool (*)(const KeptLists& kept, Slots slots, const Outline& outline, float threshold);

OverlapSearch overlap_search();

}  // namespace ws::cpu
