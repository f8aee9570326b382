// The RoI operators, forward and backward. Each cuts a region into bins, and reduces the pixels or the bilinear samples
// of a bin to one value a channel; they differ in where the bins lie.
//
// Features are [N, H, W, C] and results [K, height, width, C'], in f32, f16 or bf16. RoIs are always f32, in image
// units: [K, 5] of (image, x1, y1, x2, y2), or for the rotated operators [K, 6] of (image, cx, cy, w, h, angle_rad).
// Coordinates and sums are fp32. RoIs get no gradient.
//
// An empty bin, a coordinate or offset that is not finite, and a negative or NaN image index (an unused slot) give
// zeros and no gradient. An index of N or more is an error on the CPU, and gives zeros on a GPU. NaN never wins a
// maximum, ties go to the first pixel in row-major order, and a bin with no value above -FLT_MAX gives that.
//
// Results and offset gradients repeat bit for bit. So do feature gradients on the CPU, with any number of threads, and
// on a GPU with `deterministic`.
#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

// The values are those of ws_roi_op in the C API. In the position-sensitive (ps) operators C = C' * groups, and a bin
// of group g reads channel c * groups + g.
enum class RoiOp {
  align,                // Mean of samples. Those up to a pixel outside take the edge's value; the others count as 0.
  align_max,            // mmcv's largest sample. Forward only.
  align_max_corner,     // ONNX's largest weighted corner of any sample. Forward only.
  max_pool,             // torchvision's and ONNX Runtime's bins, with their fp32 rounding.
  max_pool_mmcv,        // The region [x1, x2 + 1) is not rounded.
  ps_pool,              // R-FCN's bins.
  ps_pool_torchvision,  // Never reads the last row or column.
  ps_align,             // Always aligned.
  deform_pool,          // mmcv's: `align`, always aligned, with each bin moved by its offset.
  deform_ps_pool,       // Dai et al.'s: samples over half a pixel outside leave the mean.
  align_rotated,        // `align` in the box's own frame.
  rotate,               // FOTS's RoIRotate: one zero-padded sample a cell, in ceil(height * w / h) columns; then zeros.
};

// The values are those of ws_layout in the C API. With channels_first, [N, H, W, C] reads [N, C, H, W].
enum class Layout { channels_last, channels_first };

struct RoiParams {
  RoiOp op = RoiOp::align;
  int height = 1, width = 1;  // Of the result, in bins.
  float spatial_scale = 1;    // Feature pixels to an image unit.
  int sampling_ratio = 0;     // Samples along a bin's side. 0 or less: its length, rounded up (1 in deform_ps_pool).
  bool aligned = true;        // Pixel centres lie at halves. Otherwise at integers, and a region is at least 1 x 1.
  int group_size = 0;         // The ps operators have this many groups along each side. 0: a group for each bin.
  float offset_scale = 0.1f;  // An offset of 1 moves a bin by this much of the region's size.
  bool clockwise = false;     // The way that a positive angle turns a box on the screen.
  bool deterministic = false;
  Layout feature_layout = Layout::channels_last, result_layout = Layout::channels_last;
  Layout offset_layout = Layout::channels_last;
};

struct RoiInputs {
  ConstView features, rois;
  // Optional, for the deformable operators: f32 [K, parts down, parts across, 2 * classes], (dx, dy) for each class.
  // The bins are dealt evenly to the parts, and the result's channels to the classes.
  ConstView offsets;
};

// Either may be left out. They have the types and layouts of the inputs, and are overwritten.
struct RoiGradients {
  View features, offsets;
};

Shape roi_shape(const RoiParams& params, const Shape& features, int64_t rois);
size_t roi_scratch_bytes(const RoiParams& params, const Device& device, DType dtype, const Shape& features,
                         int64_t rois);
size_t roi_backward_scratch_bytes(const RoiParams& params, const Device& device, DType dtype, const Shape& features,
                                  int64_t rois);

// `widths` is optional, i64 [K]: the columns that each RoI fills, which is 0 for one that gives only zeros by the rules
// above or, in `rotate`, has no area.
void roi_forward(const Queue& queue, const RoiParams& params, const RoiInputs& inputs, const View& result,
                 const View& widths = {});
// Only max pooling and offset gradients read the features; otherwise their data may be null. An offset's gradient is
// the derivative from the right, which is 0 along an axis where the sample is clamped.
void roi_backward(const Queue& queue, const RoiParams& params, const RoiInputs& inputs,
                  const ConstView& result_gradient, const RoiGradients& gradients);

}  // namespace ws
