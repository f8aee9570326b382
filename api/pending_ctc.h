#ifndef WARPSIGHT_PENDING_CTC_H
#define WARPSIGHT_PENDING_CTC_H

#include "warpsight.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- CTC. `scores` are of any float type; `input_lengths` is i64 [batch], or null for all frames ----
 *
 * A bad label or length is an error on the CPU. On a GPU, that sample gets a loss of NaN and a gradient of zeros, or no
 * labels and a log-probability of NaN. */

typedef enum ws_ctc_scores { WS_CTC_LOG_PROBABILITIES = 0, WS_CTC_LOGITS = 1 } ws_ctc_scores;

typedef enum ws_ctc_layout {
  WS_CTC_FRAMES_FIRST = 0, /* [frames, batch, classes] */
  WS_CTC_BATCH_FIRST = 1   /* [batch, frames, classes] */
} ws_ctc_layout;

typedef enum ws_ctc_reduction {
  WS_CTC_NO_REDUCTION = 0,
  WS_CTC_SUM = 1,
  WS_CTC_MEAN = 2 /* Of each loss over its number of labels, or over 1 if it has none. */
} ws_ctc_reduction;

typedef struct ws_ctc_options {
  size_t struct_size;
  ws_ctc_scores scores;
  ws_ctc_layout layout;
  int32_t blank;
  ws_ctc_reduction reduction;
  int32_t zero_infinity; /* A sample without a path has a loss of 0, not +inf. Its gradient is zero either way. */
} ws_ctc_options;

/* Columns that the occupancy has besides one for each label. */
#define WS_CTC_OCCUPANCY_EXTRA 3

/* `labels` is i64 [batch, width], or [total] with one sample's after another's; `label_lengths` is i64 [batch], and
 * none is above `longest`. `losses` is f32 [batch], or of rank 0 if reduced. `occupancy` is null, or what the gradient
 * needs: f32 [batch, frames, longest + WS_CTC_OCCUPANCY_EXTRA]. */
WS_API ws_status ws_ctc_loss_scratch_bytes(const ws_device* device, const ws_shape* scores, int64_t longest,
                                           const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_loss_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, const ws_tensor* labels,
                                     const ws_tensor* label_lengths, int64_t longest, const ws_ctc_options* options,
                                     const ws_tensor* losses, const ws_tensor* occupancy, const ws_queue* queue);

/* The gradient of the sum of weights * losses, like `scores`, after ws_ctc_loss_enqueue on the same arguments.
 * `weights` is like `losses`, or null for ones. It repeats bit for bit. */
WS_API ws_status ws_ctc_gradient_scratch_bytes(const ws_device* device, const ws_shape* scores,
                                               const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_gradient_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths,
                                         const ws_tensor* labels, const ws_tensor* label_lengths, int64_t longest,
                                         const ws_ctc_options* options, const ws_tensor* occupancy,
                                         const ws_tensor* weights, const ws_tensor* gradient, const ws_queue* queue);

/* The best path, collapsed: i64 `labels` [batch, frames], padded with -1, and i64 `lengths` and f32
 * `log_probabilities` [batch]. */
WS_API ws_status ws_ctc_greedy_scratch_bytes(const ws_device* device, const ws_shape* scores,
                                             const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_greedy_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths,
                                       const ws_ctc_options* options, const ws_tensor* labels, const ws_tensor* lengths,
                                       const ws_tensor* log_probabilities, const ws_queue* queue);

/* Prefix beam search: the same results for the `best` labellings, as [batch, best, frames] and [batch, best], with
 * best <= width. Missing ones are empty, with -inf. */
WS_API ws_status ws_ctc_beam_scratch_bytes(const ws_device* device, const ws_shape* scores, int32_t width,
                                           const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_beam_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, int32_t width,
                                     const ws_ctc_options* options, const ws_tensor* labels, const ws_tensor* lengths,
                                     const ws_tensor* log_probabilities, const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif
