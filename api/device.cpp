#include "api/device.h"

using namespace ws;
using namespace ws::api;

ws_status ws_device_open(const char* name, int32_t threads, ws_device** device) {
  return create(device, [&] { return new ws_device{choose_device(name ? name : "auto", threads).device}; });
}

void ws_device_free(ws_device* device) { delete device; }
