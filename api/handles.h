// The handles that more than one file of the C API looks into.
#pragma once

#include "api/boundary.h"
#include "nets/fots/window_reader.h"
#include "runtime/tensor_run.h"

struct ws_model {
  std::shared_ptr<const ws::Model> model;
  std::string path, device_name;
  std::function<void(const std::string&)> log;
  std::vector<const char*> input_names, output_names, labels;
  ws_model_info info;
};

struct ws_context {
  ws::Context context;
  ws_task task;
  std::string model_path;
  size_t descriptor_size = 0;
  std::vector<ws_layer_time> layer_times;
  std::vector<ws::HostTensor> outputs;       // Of ws_run_varying.
  std::unique_ptr<ws::WindowReader> reader;  // For WS_TASK_SPOT.
};

namespace ws::api {

// A copy for ws_text_free.
char* owned_text(const std::string& text);

// The handle, if it was created for this task.
template <class Handle>
Handle& context_for(ws_task task, Handle* context) {
  constexpr const char* kNames[] = {"WS_TASK_RUN", "WS_TASK_DESCRIBE", "WS_TASK_SPOT", "WS_TASK_DETECT",
                                    "WS_TASK_SEGMENT"};
  require(deref(context, "context").task == task, "this call needs a context created with {}", kNames[task]);
  return *context;
}

}  // namespace ws::api
