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

using Conversion = void (*)(const Queue&, const ConstView&, const View&);

// Integers are only ever copied.
void transfer(const Queue& queue, Conversion convert, const View& source, const View& target) {
  if (is_float(source.dtype) && is_float(target.dtype)) return convert(queue, source, target);
  require(source.dtype == target.dtype, "{} values cannot become {}", name_of(source.dtype), name_of(target.dtype));
  require(source.shape == target.shape, "the shape is {}, expected {}", target.shape, source.shape);
  copy(queue, target.data, source.data, source.bytes());
}

// With `staging`, the tensors are on the host and pass through it, one after another.
Job tensor_job(const Context& context, std::span<const View> inputs, std::span<const View> outputs,
               std::byte* staging) {
  const Graph& graph = context.graph();
  std::vector<Shape> shapes;
  for (const View& input : inputs) shapes.push_back(input.shape);
  const auto write_inputs = [=, &graph](const Queue& queue, std::span<const View> targets) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const View source{staging ? staging : inputs[i].data, inputs[i].dtype, inputs[i].shape};
      if (staging) copy(queue, staging, inputs[i].data, source.bytes());
      concerning(graph.inputs[i].name, [&] {
        transfer(queue, graph.inputs[i].plain_type ? convert_type : to_channels_last, source, targets[i]);
      });
    }
  };
  const auto read_outputs = [=, &graph](const Queue& queue, std::span<const View> sources) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const View target{staging ? staging : outputs[i].data, outputs[i].dtype, outputs[i].shape};
      concerning(graph.outputs[i], [&] { transfer(queue, to_channels_first, sources[i], target); });
      if (staging) copy(queue, outputs[i].data, staging, target.bytes());
    }
  };
  Job job{tensor_run_size(context, shapes), write_inputs, read_outputs};
  require(outputs.size() == graph.outputs.size(), "{} outputs were given, expected {}", outputs.size(),
          graph.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    require_tensor(graph.inputs[i].name, inputs[i], inputs[i].dtype, inputs[i].shape);
  for (size_t i = 0; i < outputs.size(); ++i)
    require_tensor(graph.outputs[i], outputs[i], outputs[i].dtype, outputs[i].shape);
  return job;
}

}  // namespace

RunSize tensor_run_size(const Context& context, std::span<const Shape> inputs) {
  const std::vector<GraphInput>& declared = context.graph().inputs;
  require(inputs.size() == declared.size(), "{} inputs were given, expected {}", inputs.size(), declared.size());
  RunSize size;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_declared_shape(declared[i], inputs[i]);
    size.inputs.push_back(declared[i].plain_type ? inputs[i] : channels_last_shape(inputs[i]));
  }
  return size;
}

std::vector<TensorType> output_types(const Context& context, std::span<const Shape> inputs) {
  std::vector<TensorType> types = context.executor().output_types(tensor_run_size(context, inputs));
  for (TensorType& type : types) {
    if (is_float(type.dtype)) type = {DType::f32, channels_first_shape(type.shape)};
  }
  return types;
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
