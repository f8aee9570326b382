#include "runtime/tensor_run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/layout/layout.h"

namespace ws {
namespace {

void require_declared_shape(const GraphInput& input, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t size) { return declared == GraphInput::kAnySize || declared == size; };
  if (std::equal(input.sizes.begin(), input.sizes.end(), shape.sizes().begin(), shape.sizes().end(), fits)) return;
  std::vector<std::string> expected;
  for (const int64_t size : input.sizes)
    expected.push_back(size == GraphInput::kAnySize ? "any" : std::to_string(size));
  fail(ErrorCode::invalid_argument, "input {} is {}, expected [{}]", input.name, shape, fmt::join(expected, ", "));
}

// With `staging`, the tensors are on the host and pass through it, one after another.
Job tensor_job(const Context& context, std::span<const View> inputs, std::span<const View> outputs,
               std::byte* staging) {
  std::vector<Shape> shapes;
  for (const View& input : inputs) shapes.push_back(input.shape);
  const auto write_inputs = [=](const Queue& queue, std::span<const View> targets) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (staging) copy(queue, staging, inputs[i].data, inputs[i].bytes());
      to_channels_last(queue, {staging ? staging : inputs[i].data, inputs[i].dtype, inputs[i].shape}, targets[i]);
    }
  };
  const auto read_outputs = [=, &names = context.graph().outputs](const Queue& queue, std::span<const View> sources) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const View target{staging ? staging : outputs[i].data, outputs[i].dtype, outputs[i].shape};
      concerning(names[i], [&] { to_channels_first(queue, sources[i], target); });
      if (staging) copy(queue, outputs[i].data, staging, target.bytes());
    }
  };
  Job job{tensor_run_size(context, shapes), write_inputs, read_outputs};
  const Graph& graph = context.graph();
  require(outputs.size() == graph.outputs.size(), "{} outputs were given, expected {}", outputs.size(),
          graph.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) require_floats(graph.inputs[i].name, inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) require_floats(graph.outputs[i], outputs[i]);
  return job;
}

}  // namespace

RunSize tensor_run_size(const Context& context, std::span<const Shape> inputs) {
  const std::vector<GraphInput>& declared = context.graph().inputs;
  require(inputs.size() == declared.size(), "{} inputs were given, expected {}", inputs.size(), declared.size());
  RunSize size;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_declared_shape(declared[i], inputs[i]);
    size.inputs.push_back(channels_last_shape(inputs[i]));
  }
  return size;
}

std::vector<Shape> output_shapes(const Context& context, std::span<const Shape> inputs) {
  std::vector<Shape> shapes;
  for (const TensorType& type : context.executor().output_types(tensor_run_size(context, inputs))) {
    shapes.push_back(channels_first_shape(type.shape));
  }
  return shapes;
}

void run_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs) {
  size_t largest = 1;
  for (const auto& tensors : {inputs, outputs}) {
    for (const View& tensor : tensors) largest = std::max(largest, tensor.bytes());
  }
  context.run(
      tensor_job(context, inputs, outputs, context.model().device().is_cuda() ? context.staging(largest) : nullptr));
}

void enqueue_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs, void* stream,
                     int32_t* overflow) {
  context.enqueue(tensor_job(context, inputs, outputs, nullptr), stream, overflow);
}

}  // namespace ws
