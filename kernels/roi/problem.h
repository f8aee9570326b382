// What the back ends of the RoI operators are given. They see features as planes, [N, groups, H, W, C'], in which a
// position-sensitive operator is a plain one whose bins each read their own plane.
#pragma once

#include "kernels/layout/layout.h"
#include "kernels/roi/roi.h"

namespace ws {

WS_HOST_DEVICE bool is_max_pool(RoiOp op) { return op == RoiOp::max_pool || op == RoiOp::max_pool_mmcv; }
WS_HOST_DEVICE bool is_max_align(RoiOp op) { return op == RoiOp::align_max || op == RoiOp::align_max_corner; }
WS_HOST_DEVICE bool is_ps_pool(RoiOp op) { return op == RoiOp::ps_pool || op == RoiOp::ps_pool_torchvision; }
WS_HOST_DEVICE bool reads_whole_pixels(RoiOp op) { return is_max_pool(op) || is_ps_pool(op); }
WS_HOST_DEVICE bool is_rotated(RoiOp op) { return op == RoiOp::align_rotated || op == RoiOp::rotate; }
WS_HOST_DEVICE int roi_columns(RoiOp op) { return is_rotated(op) ? 6 : 5; }

// Bins dealt evenly to a grid of cells: the groups of a position-sensitive operator, or the parts that share an offset.
struct CellGrid {
  int down = 1, across = 1;

  WS_HOST_DEVICE int count() const { return down * across; }
};

struct RoiProblem {
  RoiParams params;
  DType dtype;
  MapSize map;  // Its channels are those of a plane, and of the result.
  int roi_count;
  CellGrid groups, parts;
  int classes = 1;
  const void* planes;
  const float *rois, *offsets;

  WS_HOST_DEVICE int bins() const { return params.height * params.width; }
  WS_HOST_DEVICE int class_channels() const { return map.channels / classes; }
  WS_HOST_DEVICE int64_t plane_count() const { return int64_t{map.batch} * groups.count(); }
  WS_HOST_DEVICE int64_t plane_elements() const { return int64_t{map.height} * map.width * map.channels; }
  WS_HOST_DEVICE int64_t roi_elements() const { return int64_t{bins()} * map.channels; }
};

enum class RoiPass { forward, backward };

struct RoiResults {
  void* values;
  int64_t* widths;  // Optional.
};

// The CPU kernels take results and their gradients in either layout, and the CUDA kernels channels last. The planes'
// gradient is fp32, and need not be cleared first.
namespace cpu {
// Such a forward pass makes its own planes, and is given the features in their place.
inline bool pools_in_bands(const RoiProblem& problem) { return problem.groups.count() > 1; }
size_t roi_scratch_bytes(const RoiProblem& problem, int threads, RoiPass pass);
void roi_forward(const Queue& queue, const RoiProblem& problem, const RoiResults& results);
void roi_plane_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient);
void roi_offset_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient);
}  // namespace cpu

namespace cuda {
inline constexpr size_t kScratchBytesPerRoi = 16;
void roi_forward(const Queue& queue, const RoiProblem& problem, const RoiResults& results);
void roi_plane_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient);
void roi_offset_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient);
}  // namespace cuda

}  // namespace ws
