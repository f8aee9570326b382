// What the calls for single operators share.
#pragma once

#include "api/boundary.h"
#include "kernels/core/queue.h"

struct ws_device {
  ws::Device device;
};

namespace ws::api {

inline const Device& device_from(const ws_device* device) { return deref(device, "device").device; }

// Calls body(queue) behind the exception barrier, with the queue's device current.
template <class Body>
ws_status enqueue(const ws_queue* queue, const Body& body) noexcept {
  return guarded([&] {
    const ws_queue& given = deref(queue, "queue");
    const DeviceScope scope(device_from(given.device));
    body(Queue{given.device->device, given.stream,
               array(static_cast<std::byte*>(given.scratch), given.scratch_bytes, "scratch"),
               given.overflow_to_infinity ? nullptr : given.overflow, given.overflow_to_infinity != 0});
  });
}

}  // namespace ws::api
