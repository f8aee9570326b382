#include "kernels/layout/layout.h"

#include "api/device.h"

using namespace ws;
using namespace ws::api;

ws_status ws_to_channels_last_enqueue(const ws_tensor* input, const ws_tensor* output, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    to_channels_last(on, view_from(deref(input, "input")), view_from(deref(output, "output")));
  });
}

ws_status ws_to_channels_first_enqueue(const ws_tensor* input, const ws_tensor* output, const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    to_channels_first(on, view_from(deref(input, "input")), view_from(deref(output, "output")));
  });
}
