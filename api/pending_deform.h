#ifndef WARPSIGHT_PENDING_DEFORM_H
#define WARPSIGHT_PENDING_DEFORM_H

#include "warpsight.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Deformable convolution for training ----
 * The weight [out, in / groups, height, width] and the bias [out] lie on the device, as f32 or in the input's type, and
 * are packed into scratch on every call. Offsets and mask are as for ws_deform_conv_enqueue. */

typedef struct ws_deform_conv_options {
  size_t struct_size;
  int32_t strides[2], dilations[2]; /* Down, then across. Default 1. */
  int32_t pads[4];                  /* Top, left, bottom, right. */
  int32_t groups;                   /* Default 1. */
} ws_deform_conv_options;

/* `mask` and `bias` may be null. The backward pass does not read the bias, and the size queries read no data. */
typedef struct ws_deform_conv_tensors {
  const ws_tensor *input, *offsets, *mask, *weight, *bias;
} ws_deform_conv_tensors;

WS_API ws_status ws_deform_conv_forward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                                      const ws_deform_conv_options* options, size_t* bytes);
WS_API ws_status ws_deform_conv_forward_enqueue(const ws_deform_conv_tensors* inputs,
                                                const ws_deform_conv_options* options, const ws_tensor* output,
                                                const ws_queue* queue);

/* Each of `gradients` may be null; the others are overwritten, and repeat bit for bit. They are shaped and typed as
 * their tensors, except that those of weight and bias may each be f32 or of the input's type. */
WS_API ws_status ws_deform_conv_backward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                                       const ws_deform_conv_options* options, size_t* bytes);
WS_API ws_status ws_deform_conv_backward_enqueue(const ws_deform_conv_tensors* inputs,
                                                 const ws_deform_conv_options* options,
                                                 const ws_tensor* output_gradient,
                                                 const ws_deform_conv_tensors* gradients, const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif
