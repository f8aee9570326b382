#ifndef WARPSIGHT_PENDING_ROI_H
#define WARPSIGHT_PENDING_ROI_H

#include "warpsight.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- RoI operators ---- */

/* In the position-sensitive (PS) operators, result channel c of a bin in group g reads channel c * groups + g. */
typedef enum ws_roi_op {
  WS_ROI_ALIGN = 0,
  WS_ROI_ALIGN_MAX = 1,        /* mmcv's largest sample. Forward only. */
  WS_ROI_ALIGN_MAX_CORNER = 2, /* ONNX's largest weighted corner. Forward only. */
  WS_ROI_MAX_POOL = 3,         /* With torchvision's and ONNX Runtime's bins. */
  WS_ROI_MAX_POOL_MMCV = 4,
  WS_ROI_PS_POOL = 5, /* With R-FCN's bins. */
  WS_ROI_PS_POOL_TORCHVISION = 6,
  WS_ROI_PS_ALIGN = 7,
  WS_ROI_DEFORM_POOL = 8,    /* mmcv's. */
  WS_ROI_DEFORM_PS_POOL = 9, /* Dai et al.'s; with a group_size of 1, their plain deformable RoI pooling. */
  WS_ROI_ALIGN_ROTATED = 10,
  WS_ROI_ROTATE = 11 /* FOTS's RoIRotate: keeps each box's aspect ratio, and pads with zeros to `width`. */
} ws_roi_op;

typedef enum ws_layout {
  WS_CHANNELS_LAST = 0, /* [batch, height, width, channels] */
  WS_CHANNELS_FIRST = 1 /* [batch, channels, height, width] */
} ws_layout;

typedef struct ws_roi_options {
  size_t struct_size;
  ws_roi_op op;
  int32_t height, width;  /* Of the result, in bins. Default 1. */
  float spatial_scale;    /* Feature pixels to a unit of the RoIs. Default 1. */
  int32_t sampling_ratio; /* Samples along a bin's side. Default: its length, rounded up; 1 in WS_ROI_DEFORM_PS_POOL. */
  int32_t unaligned;      /* For WS_ROI_ALIGN*: no half-pixel shift, as in torchvision's default and ONNX opset 10. */
  int32_t group_size;     /* Groups along each side of a PS operator. Default: one for each bin. */
  float offset_scale;     /* An offset of 1 moves a bin by this much of the RoI's size. Default 0.1. */
  int32_t clockwise;      /* Positive angles turn a box clockwise on the screen. */
  int32_t deterministic;  /* Feature gradients repeat bit for bit on a GPU too, as all else does anyway. */
  ws_layout feature_layout, result_layout, offset_layout; /* Gradients lie as their tensors do. */
} ws_roi_options;

/* The result's shape, and the scratch of each pass; any of the three may be null. Reads no data of `features`. */
WS_API ws_status ws_roi_measure(const ws_device* device, const ws_roi_options* options, const ws_tensor* features,
                                int64_t roi_count, ws_shape* result, size_t* scratch_bytes,
                                size_t* backward_scratch_bytes);

/* `rois` is f32 [K, 5] of (image, x1, y1, x2, y2), or for the last two operators [K, 6] of (image, cx, cy, w, h, angle
 * in radians). A RoI that is not finite, or whose image is negative, gives zeros. An image beyond the batch is an error
 * on the CPU, and gives zeros on a GPU.
 * `offsets` may be null. It is f32 [K, parts down, parts across, 2 * classes], with (dx, dy) for each class; the bins
 * are dealt evenly to the parts, and the result's channels to the classes.
 * `widths` may be null. It is i64 [K], and gets the number of columns that each RoI fills. */
WS_API ws_status ws_roi_enqueue(const ws_roi_options* options, const ws_tensor* features, const ws_tensor* rois,
                                const ws_tensor* offsets, const ws_tensor* result, const ws_tensor* widths,
                                const ws_queue* queue);
/* Overwrites the two gradients, of which either may be null. Only max pooling and `offset_gradient` read the features;
 * otherwise their data may be null. */
WS_API ws_status ws_roi_backward_enqueue(const ws_roi_options* options, const ws_tensor* features,
                                         const ws_tensor* rois, const ws_tensor* offsets,
                                         const ws_tensor* result_gradient, const ws_tensor* feature_gradient,
                                         const ws_tensor* offset_gradient, const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif
