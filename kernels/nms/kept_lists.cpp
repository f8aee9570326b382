#include "kernels/nms/kept_lists.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nms/kept_lists.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

static_assert(kLanes <= KeptLists::kPadding);

HWY_NOINLINE bool polygon_overlaps(const KeptLists& kept, int slot, const Outline& outline, float threshold) {
  return polygon_iou(kept.polygons[slot], kept.area[slot], outline.polygon, outline.bounds.area) > threshold;
}

// bounds_iou, a vector at a time. Only the polygons that pass it are intersected.
bool overlaps_any(const KeptLists& kept, Slots slots, const Outline& outline, float threshold) {
  const Bounds box = outline.bounds;
  for (int slot = slots.first; slot < slots.end; slot += kLanes) {
    const Floats width =
        hn::Sub(hn::Min(load(kept.right + slot), splat(box.right)), hn::Max(load(kept.left + slot), splat(box.left)));
    const Floats height =
        hn::Sub(hn::Min(load(kept.bottom + slot), splat(box.bottom)), hn::Max(load(kept.top + slot), splat(box.top)));
    const Floats area = load(kept.area + slot);
    // One floor is enough: a negative height gives a negative quotient.
    const Floats common = hn::Min(hn::Mul(hn::Max(width, zeros()), height), hn::Min(area, splat(box.area)));
    const Floats iou = hn::Div(common, hn::Sub(hn::Add(area, splat(box.area)), common));
    auto above = hn::Gt(iou, splat(threshold));
    if (HWY_LIKELY(hn::AllFalse(Tag(), above))) continue;
    above = hn::And(above, hn::And(hn::Gt(height, zeros()), hn::FirstN(Tag(), std::min(kLanes, slots.end - slot))));
    while (!hn::AllFalse(Tag(), above)) {
      const auto lane = static_cast<int>(hn::FindFirstTrue(Tag(), above));
      if (!kept.polygons || polygon_overlaps(kept, slot + lane, outline, threshold)) return true;
      above = hn::AndNot(hn::FirstN(Tag(), lane + 1), above);
    }
  }
  return false;
}

OverlapSearch search_of_target() { return overlaps_any; }

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(search_of_target);

OverlapSearch overlap_search() { return HWY_DYNAMIC_DISPATCH(search_of_target)(); }

}  // namespace ws::cpu
#endif
