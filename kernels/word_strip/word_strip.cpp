#include "kernels/roi/roi.h"
#include "kernels/word_strip/geometry.h"

namespace ws {
namespace {

constexpr RoiParams kColumnCrop{
    .op = RoiOp::rotate, .height = kWordRows, .width = 1, .spatial_scale = 1.0f / kCellPixels, .clockwise = true};

// Returns their number.
int64_t require_slots(const ConstView& lengths, const ConstView& starts) {
  require_tensor("lengths", lengths, DType::i64, {lengths.shape.back()});
  require_tensor("starts", starts, DType::i64, lengths.shape);
  return lengths.shape.back();
}

}  // namespace

void plan_word_strip(const Queue& queue, const StripPlan& plan) {
  const int64_t capacity = plan.boxes.shape[0], columns = plan.rois.shape[0];
  const int64_t slots = require_slots(plan.lengths, plan.starts);
  require_tensor("boxes", plan.boxes, DType::f32, {capacity, kWordBoxFloats});
  require_tensor("count", plan.count, DType::i64, {1});
  require_tensor("rois", plan.rois, DType::f32, {columns, kStripRoiFloats});
  require_tensor("taken", plan.taken, DType::i64, {2});
  require(plan.first >= 0 && plan.first <= capacity, "first is {}, expected 0 to {}", plan.first, capacity);
  require(slots > 0 && slots <= columns && columns > kMaxWordColumns,
          "the strip has {} slots and {} columns, expected room for the longest word", slots, columns);
  (queue.is_cuda() ? cuda::plan_word_strip : cpu::plan_word_strip)(
      queue, {plan.boxes.as<WordBox>() + plan.first, plan.count.as<int64_t>(), plan.first, capacity,
              static_cast<int>(slots), static_cast<int>(columns), plan.lengths.as<int64_t>(), plan.starts.as<int64_t>(),
              plan.taken.as<int64_t>(), plan.rois.as<float>()});
}

size_t crop_word_strip_scratch_bytes(const Device& device, DType dtype, const Shape& features, int64_t columns) {
  return roi_scratch_bytes(kColumnCrop, device, dtype, features, columns);
}

void crop_word_strip(const Queue& queue, const ConstView& features, const ConstView& rois, const View& strip) {
  const int64_t columns = map_size("strip", strip.shape).height, channels = features.shape.back();
  require_tensor("strip", strip, features.dtype, {1, std::min(columns, rois.shape[0]), kWordRows, channels});
  roi_forward(queue, kColumnCrop, {features, {rois.data, rois.dtype, {columns, rois.shape.back()}}},
              {strip.data, strip.dtype, {columns, kWordRows, 1, channels}});
}

void clear_word_gaps(const Queue& queue, const ConstView& lengths, const ConstView& starts, const View& strip) {
  const int64_t slots = require_slots(lengths, starts);
  require_floats("strip", strip);
  const MapSize map = map_size("strip", strip.shape);
  require(map.batch == 1, "strip is {}, expected a batch of 1", strip.shape);
  if (slots == 0 || strip.bytes() == 0) return;
  (queue.is_cuda() ? cuda::clear_word_gaps : cpu::clear_word_gaps)(
      queue, {lengths.as<int64_t>(), starts.as<int64_t>(), strip.as<std::byte>(), slots, map.height,
              static_cast<int64_t>(strip.bytes()) / map.height});
}

}  // namespace ws
