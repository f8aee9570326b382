#include "kernels/crow/crow.h"

#include "api/device.h"

using namespace ws;
using namespace ws::api;

ws_status ws_crow_scratch_bytes(const ws_device* device, const ws_shape* features, size_t* bytes) {
  return guarded([&] {
    deref(bytes, "bytes") = crow_scratch_bytes(device_from(device), shape_from(deref(features, "features")));
  });
}

ws_status ws_crow_enqueue(ws_crow_weights weights, const ws_tensor* features, const ws_tensor* output,
                          const ws_queue* queue) {
  return enqueue(queue, [&](const Queue& on) {
    const int choice = enum_from<int>(weights, WS_CROW_NONE, "weights");
    const CrowParams params{choice == WS_CROW_BOTH || choice == WS_CROW_SPATIAL,
                            choice == WS_CROW_BOTH || choice == WS_CROW_CHANNEL};
    crow(on, params, view_from(deref(features, "features")), view_from(deref(output, "output")));
  });
}
