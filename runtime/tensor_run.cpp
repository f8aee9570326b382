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

// With `staging`, the tensors are on the host and pass through it, one after another. The outputs' true shapes go to
// `true_shapes`, if that is given.
Job tensor_job(const Context& context, std::span<const View> inputs, std::span<const View> outputs, std::byte* staging,
               Shape* true_shapes) {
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
  const bool varies = context.executor().varies();
  const auto read_outputs = [=, &graph](const Queue& queue, std::span<const View> sources) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const View target{staging ? staging : outputs[i].data, outputs[i].dtype,
                        source_shape(graph, i, sources[i].dtype, sources[i].shape)};
      concerning(graph.outputs[i], [&] {
        require(varies ? target.shape.count() <= outputs[i].shape.count() : target.shape == outputs[i].shape,
                "the shape is {}, expected {}", outputs[i].shape, target.shape);
        read_output(queue, axis_order(graph, i), sources[i], target);
      });
      if (true_shapes) true_shapes[i] = target.shape;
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
  for (size_t i = 0; i < types.size(); ++i) {
    const DType dtype = types[i].dtype;
    types[i] = {is_float(dtype) ? DType::f32 : dtype, source_shape(context.graph(), i, dtype, types[i].shape)};
  }
  return types;
}

std::vector<Shape> run_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs) {
  size_t largest = 1;
  for (const auto& tensors : {inputs, outputs}) {
    for (const View& tensor : tensors) largest = std::max(largest, tensor.bytes());
  }
  std::byte* staging = context.model().device().is_cuda() ? context.staging(largest) : nullptr;
  std::vector<Shape> shapes(outputs.size());
  context.run(tensor_job(context, inputs, outputs, staging, shapes.data()));
  return shapes;
}

void enqueue_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs, void* stream,
                     int32_t* overflow) {
  context.enqueue(tensor_job(context, inputs, outputs, nullptr, nullptr), stream, overflow);
}

}  // namespace ws
