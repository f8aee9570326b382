#include "api/handles.h"
#include "nets/detection/detect.h"
#include "nets/detection/segment.h"
#include "nets/fots/network.h"
#include "nets/retrieval/describe.h"
#include "runtime/tensor_run.h"

using namespace ws;
using namespace ws::api;

namespace {

std::vector<Shape> shapes_from(const ws_shape* shapes, size_t count) {
  std::vector<Shape> result;
  for (const ws_shape& shape : array(shapes, count, "the array of shapes")) result.push_back(shape_from(shape));
  return result;
}

std::vector<View> views_from(const ws_tensor* tensors, size_t count) {
  std::vector<View> result;
  for (const ws_tensor& tensor : array(tensors, count, "the array of tensors")) result.push_back(view_from(tensor));
  return result;
}

RunSize largest_size(const ws_context* handle, const ws_shape* largest, size_t count) {
  const Context& context = deref(handle, "context").context;
  const std::vector<Shape> shapes = shapes_from(largest, count);
  if (handle->task == WS_TASK_RUN) return tensor_run_size(context, shapes);
  if (handle->task == WS_TASK_DETECT || handle->task == WS_TASK_SEGMENT) {
    const int rank = count == 1 ? shapes[0].rank() : 0;
    require(rank == 2 || rank == 3, "expected the one shape [height, width] or [count, height, width]");
    const Shape batch = rank == 3 ? shapes[0] : Shape{1, shapes[0][0], shapes[0][1]};
    return handle->task == WS_TASK_DETECT ? largest_detection_size(context, batch) : largest_photo_run(context, batch);
  }
  require(count == 1 && shapes[0].rank() == 2, "expected the one shape [height, width]");
  if (handle->task == WS_TASK_DESCRIBE) return largest_describe_size(context, shapes[0][0], shapes[0][1]);
  return handle->reader->largest_size(shapes[0][0], shapes[0][1]);
}

Graph graph_for(ws_task task, const ModelFile& file) {
  switch (task) {
    case WS_TASK_DESCRIBE: return descriptor_graph(file);
    case WS_TASK_SPOT: return detector_graph(file);
    case WS_TASK_DETECT: return detection_graph(file);
    case WS_TASK_SEGMENT: return segmentation_graph(file);
    default: return file.graph;
  }
}

Context& describing(ws_context* handle, size_t size) {
  const size_t expected = context_for(WS_TASK_DESCRIBE, handle).descriptor_size;
  require(size == expected, "size is {}, expected {}", size, expected);
  return handle->context;
}

}  // namespace

ws_status ws_context_create(const ws_model* model, const ws_context_options* given, ws_context** context) {
  return create(context, [&] {
    const ModelFile& file = deref(model, "model").model->file();
    const ws_context_options options = read_options(given);
    const auto task = enum_from<ws_task>(options.task, WS_TASK_SEGMENT, "task");
    Graph graph = graph_for(task, file);
    if (options.output_count > 0) {
      require(task == WS_TASK_RUN, "outputs can be chosen only with WS_TASK_RUN");
      graph.outputs.clear();
      for (const char* name : array(options.outputs, options.output_count, "outputs"))
        graph.outputs.push_back(text(name, "an output's name"));
    }
    const ContextOptions settings{options.memory_limit_bytes > 0 ? options.memory_limit_bytes : SIZE_MAX,
                                  options.profile != 0, model->log};
    std::unique_ptr<ws_context> handle(
        new ws_context{Context(model->model, std::move(graph), settings), task, model->path});
    if (task == WS_TASK_DESCRIBE) handle->descriptor_size = descriptor_size(handle->context);
    if (task == WS_TASK_SPOT) handle->reader = std::make_unique<WindowReader>(handle->context);
    return handle.release();
  });
}

void ws_context_free(ws_context* context) { delete context; }

ws_status ws_context_memory_bytes(const ws_context* context, const ws_shape* largest, size_t count, size_t* bytes) {
  return guarded([&] {
    const RunSize size = largest_size(context, largest, count);
    deref(bytes, "bytes") = context->context.executor().arena_bytes(size);
  });
}

ws_status ws_context_prepare(ws_context* context, const ws_shape* largest, size_t count, void* memory, size_t bytes) {
  return guarded([&] {
    const RunSize size = largest_size(context, largest, count);
    context->context.prepare(size, {static_cast<std::byte*>(memory), memory ? bytes : 0});
  });
}

ws_status ws_context_layer_times(ws_context* context, const ws_layer_time** times, size_t* count) {
  return guarded([&] {
    std::vector<ws_layer_time>& stored = deref(context, "context").layer_times;
    stored.clear();
    for (const LayerTime& time : context->context.layer_times())
      stored.push_back({time.name.c_str(), time.op.c_str(), time.milliseconds});
    deref(times, "times") = stored.data();
    deref(count, "count") = stored.size();
  });
}

ws_status ws_measure_outputs(const ws_context* context, const ws_tensor* inputs, size_t input_count, ws_tensor* outputs,
                             size_t output_count) {
  return guarded([&] {
    std::vector<Shape> shapes;
    for (const ws_tensor& input : array(inputs, input_count, "inputs")) shapes.push_back(shape_from(input.shape));
    const std::vector<TensorType> types = output_types(context_for(WS_TASK_RUN, context).context, shapes);
    require(output_count == types.size(), "output_count is {}, expected {}", output_count, types.size());
    require(outputs, "outputs is null");
    for (size_t i = 0; i < output_count; ++i) {
      outputs[i].dtype = static_cast<ws_dtype>(types[i].dtype);
      outputs[i].shape = shape_to_c(types[i].shape);
    }
  });
}

ws_status ws_run(ws_context* context, const ws_tensor* inputs, size_t input_count, const ws_tensor* outputs,
                 size_t output_count) {
  return guarded([&] {
    run_tensors(context_for(WS_TASK_RUN, context).context, views_from(inputs, input_count),
                views_from(outputs, output_count));
  });
}

ws_status ws_run_varying(ws_context* context, const ws_tensor* inputs, size_t input_count, ws_tensor* outputs,
                         size_t output_count) {
  return guarded([&] {
    ws_context& handle = context_for(WS_TASK_RUN, context);
    const size_t expected = handle.context.graph().outputs.size();
    require(outputs, "outputs is null");
    require(output_count == expected, "output_count is {}, expected {}", output_count, expected);
    // The old ones go only afterwards: they may be this run's inputs.
    handle.outputs = run_tensors(handle.context, views_from(inputs, input_count));
    for (size_t i = 0; i < output_count; ++i) {
      const View& view = handle.outputs[i].view;
      outputs[i] = {view.data, static_cast<ws_dtype>(view.dtype), shape_to_c(view.shape)};
    }
  });
}

ws_status ws_run_enqueue(ws_context* context, const ws_tensor* inputs, size_t input_count, const ws_tensor* outputs,
                         size_t output_count, void* stream, int32_t* overflow) {
  return guarded([&] {
    enqueue_tensors(context_for(WS_TASK_RUN, context).context, views_from(inputs, input_count),
                    views_from(outputs, output_count), stream, overflow);
  });
}

ws_status ws_descriptor_size(const ws_context* context, size_t* size) {
  return guarded([&] { deref(size, "size") = context_for(WS_TASK_DESCRIBE, context).descriptor_size; });
}

ws_status ws_describe(ws_context* context, const ws_image* image, float* descriptor, size_t size) {
  return guarded([&] { describe(describing(context, size), image_from(image), descriptor); });
}

ws_status ws_describe_enqueue(ws_context* context, const ws_image* image, float* descriptor, size_t size, void* stream,
                              int32_t* overflow) {
  return guarded([&] { enqueue_describe(describing(context, size), image_from(image), descriptor, stream, overflow); });
}
