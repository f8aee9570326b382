#include "runtime/tensor_run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/formula/formula.h"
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

const std::vector<int>* axis_order(const Graph& graph, size_t output) {
  const auto found = graph.axis_orders.find(graph.outputs[output]);
  return found == graph.axis_orders.end() ? nullptr : &found->second;
}

Shape source_shape(const Graph& graph, size_t output, DType dtype, const Shape& shape) {
  if (const auto* order = axis_order(graph, output)) return in_source_order(shape, *order).shape;
  return is_float(dtype) ? channels_first_shape(shape) : shape;
}

void read_output(const Queue& queue, const std::vector<int>* order, const View& source, const View& target) {
  if (!order) return transfer(queue, to_channels_first, source, target);
  if (std::is_sorted(order->begin(), order->end())) return transfer(queue, convert_type, source, target);
  require(source.dtype == target.dtype || (is_float(source.dtype) && is_float(target.dtype)),
          "{} values cannot become {}", name_of(source.dtype), name_of(target.dtype));
  const FormulaInput operand{source.data, source.dtype, in_source_order(source.shape, *order)};
  evaluate(queue, compile({{Operation::identity, {Term::input(0)}}}, 1, !is_float(source.dtype)), {&operand, 1},
           target);
}

// Where an output of this type, in the source's layout, is to go.
using Destination = std::function<View(size_t index, const TensorType& type)>;

TensorType source_type(const Graph& graph, size_t output, DType dtype, const Shape& shape) {
  return {is_float(dtype) ? DType::f32 : dtype, source_shape(graph, output, dtype, shape)};
}

Destination given_outputs(const Context& context, std::span<const View> outputs) {
  const std::vector<std::string>& names = context.graph().outputs;
  require(outputs.size() == names.size(), "{} outputs were given, expected {}", outputs.size(), names.size());
  for (size_t i = 0; i < outputs.size(); ++i) require_tensor(names[i], outputs[i], outputs[i].dtype, outputs[i].shape);
  return [outputs](size_t index, const TensorType& type) {
    require(outputs[index].shape == type.shape, "the shape is {}, expected {}", outputs[index].shape, type.shape);
    return outputs[index];
  };
}

// If `staged`, the tensors are on the host and pass through the context's staging memory, one after another.
Job tensor_job(Context& context, std::span<const View> inputs, Destination destination, bool staged) {
  const Graph& graph = context.graph();
  std::vector<Shape> shapes;
  for (const View& input : inputs) shapes.push_back(input.shape);
  const auto on_device = [&context, staged](const Queue& queue, const View& tensor) {
    if (!staged) return tensor;
    if (tensor.bytes() > context.staging_bytes()) wait(queue);  // The smaller one may still be in use.
    return View{context.staging(tensor.bytes()), tensor.dtype, tensor.shape};
  };
  const auto write_inputs = [=, &graph](const Queue& queue, std::span<const View> targets) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const View source = on_device(queue, inputs[i]);
      if (staged) copy(queue, source.data, inputs[i].data, source.bytes());
      concerning(graph.inputs[i].name, [&] {
        transfer(queue, graph.inputs[i].plain_type ? convert_type : to_channels_last, source, targets[i]);
      });
    }
  };
  const auto read_outputs = [=, &graph, destination = std::move(destination)](const Queue& queue,
                                                                              std::span<const View> sources) {
    for (size_t i = 0; i < sources.size(); ++i) {
      concerning(graph.outputs[i], [&] {
        const View output = destination(i, source_type(graph, i, sources[i].dtype, sources[i].shape));
        const View target = on_device(queue, output);
        read_output(queue, axis_order(graph, i), sources[i], target);
        if (staged) copy(queue, output.data, target.data, target.bytes());
      });
    }
  };
  Job job{tensor_run_size(context, shapes), write_inputs, read_outputs};
  for (size_t i = 0; i < inputs.size(); ++i)
    require_tensor(graph.inputs[i].name, inputs[i], inputs[i].dtype, inputs[i].shape);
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
  for (size_t i = 0; i < types.size(); ++i) types[i] = source_type(context.graph(), i, types[i].dtype, types[i].shape);
  return types;
}

void run_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs) {
  require(!context.executor().varies(), "this model's sizes depend on the data, so it needs ws_run_varying");
  context.run(tensor_job(context, inputs, given_outputs(context, outputs), context.model().device().is_cuda()));
}

std::vector<HostTensor> run_tensors(Context& context, std::span<const View> inputs) {
  std::vector<HostTensor> outputs(context.graph().outputs.size());
  const auto allocate = [&](size_t index, const TensorType& type) {
    HostTensor& output = outputs[index];
    output.view = {nullptr, type.dtype, type.shape};
    // A second run in f32 comes after a wait, so nothing is still being copied to the old memory.
    output.memory = Buffer({}, output.view.bytes());
    output.view.data = output.memory.data();
    return output.view;
  };
  context.run(tensor_job(context, inputs, allocate, context.model().device().is_cuda()));
  return outputs;
}

void enqueue_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs, void* stream,
                     int32_t* overflow) {
  context.enqueue(tensor_job(context, inputs, given_outputs(context, outputs), false), stream, overflow);
}

}  // namespace ws
