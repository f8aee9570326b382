#include "api/device.h"
#include "kernels/ctc/decode.h"
#include "kernels/ctc/loss.h"

using namespace ws;
using namespace ws::api;

static_assert(WS_CTC_OCCUPANCY_EXTRA == kFirstLabelColumn);

namespace {

CtcParams params_from(const ws_ctc_options* given) {
  const ws_ctc_options options = read_options(given);
  return {enum_from<CtcScores>(options.scores, WS_CTC_LOGITS, "scores"),
          enum_from<CtcLayout>(options.layout, WS_CTC_BATCH_FIRST, "layout"), options.blank};
}

CtcReduction reduction_from(const ws_ctc_options* options) {
  return enum_from<CtcReduction>(read_options(options).reduction, WS_CTC_MEAN, "reduction");
}

CtcInput input_from(const ws_tensor* scores, const ws_tensor* lengths) {
  return {view_from(deref(scores, "scores")), optional_view_from(lengths, "input_lengths")};
}

CtcLabels labels_from(const ws_tensor* labels, const ws_tensor* lengths, int64_t longest) {
  return {view_from(deref(labels, "labels")), view_from(deref(lengths, "label_lengths")), longest};
}

CtcDecoded decoded_from(const ws_tensor* labels, const ws_tensor* lengths, const ws_tensor* log_probabilities) {
  return {view_from(deref(labels, "labels")), view_from(deref(lengths, "lengths")),
          view_from(deref(log_probabilities, "log_probabilities"))};
}

template <class Query, class... Sizes>
ws_status measure(const Query& query, const ws_device* device, const ws_shape* scores, const ws_ctc_options* options,
                  size_t* bytes, Sizes... sizes) {
  return guarded([&] {
    deref(bytes, "bytes") =
        query(device_from(device), params_from(options), shape_from(deref(scores, "scores")), sizes...);
  });
}

}  // namespace

ws_status ws_ctc_loss_scratch_bytes(const ws_device* device, const ws_shape* scores, int64_t longest,
                                    const ws_ctc_options* options, size_t* bytes) {
  return measure(ctc_loss_scratch_bytes, device, scores, options, bytes, longest);
}

ws_status ws_ctc_loss_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, const ws_tensor* labels,
                              const ws_tensor* label_lengths, int64_t longest, const ws_ctc_options* options,
                              const ws_tensor* losses, const ws_tensor* occupancy, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    ctc_loss(on, params_from(options), input_from(scores, input_lengths), labels_from(labels, label_lengths, longest),
             {view_from(deref(losses, "losses")), optional_view_from(occupancy, "occupancy"),
              read_options(options).zero_infinity != 0, reduction_from(options)});
  });
}

ws_status ws_ctc_gradient_scratch_bytes(const ws_device* device, const ws_shape* scores, const ws_ctc_options* options,
                                        size_t* bytes) {
  return measure(ctc_gradient_scratch_bytes, device, scores, options, bytes);
}

ws_status ws_ctc_gradient_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, const ws_tensor* labels,
                                  const ws_tensor* label_lengths, int64_t longest, const ws_ctc_options* options,
                                  const ws_tensor* occupancy, const ws_tensor* weights, const ws_tensor* gradient,
                                  const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    ctc_gradient(on, params_from(options), input_from(scores, input_lengths),
                 labels_from(labels, label_lengths, longest),
                 {view_from(deref(occupancy, "occupancy")), optional_view_from(weights, "weights"),
                  view_from(deref(gradient, "gradient")), reduction_from(options)});
  });
}

ws_status ws_ctc_greedy_scratch_bytes(const ws_device* device, const ws_shape* scores, const ws_ctc_options* options,
                                      size_t* bytes) {
  return measure(ctc_greedy_scratch_bytes, device, scores, options, bytes);
}

ws_status ws_ctc_greedy_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, const ws_ctc_options* options,
                                const ws_tensor* labels, const ws_tensor* lengths, const ws_tensor* log_probabilities,
                                const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    ctc_greedy(on, params_from(options), input_from(scores, input_lengths),
               decoded_from(labels, lengths, log_probabilities));
  });
}

ws_status ws_ctc_beam_scratch_bytes(const ws_device* device, const ws_shape* scores, int32_t width,
                                    const ws_ctc_options* options, size_t* bytes) {
  return measure(ctc_beam_scratch_bytes, device, scores, options, bytes, width);
}

ws_status ws_ctc_beam_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, int32_t width,
                              const ws_ctc_options* options, const ws_tensor* labels, const ws_tensor* lengths,
                              const ws_tensor* log_probabilities, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    ctc_beam_search(on, params_from(options), width, input_from(scores, input_lengths),
                    decoded_from(labels, lengths, log_probabilities));
  });
}
