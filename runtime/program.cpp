#include "runtime/program.h"

#include <algorithm>

namespace ws {

Program::Program(const Model& model, const Graph& graph, DType dtype) : device_(model.device()) {
  std::map<std::string_view, int> values;
  const auto define = [&](const std::string& name) {
    return values.emplace(name, static_cast<int>(values.size())).first->second;
  };
  for (const GraphInput& input : graph.inputs) {
    inputs_.push_back(define(input.name));
    input_types_.push_back(input.plain_type.value_or(dtype));
  }
  for (const Node& node : graph.nodes) {
    Step step{node.name, node.op, model.layer(node, dtype)};
    for (const std::string& output : node.outputs) step.outputs.push_back(define(output));
    for (const std::string& input : node.inputs) step.inputs.push_back(values.at(input));
    steps_.push_back(std::move(step));
  }
  for (const std::string& output : graph.outputs) outputs_.push_back(values.at(output));
  assign_pieces();
}

void Program::assign_pieces() {
  constexpr int kBeforeSteps = -1;
  const int after_steps = static_cast<int>(steps_.size());
  std::vector<int> last_use(inputs_.size(), kBeforeSteps);
  for (int index = 0; index < after_steps; ++index) {
    for (const int input : steps_[index].inputs) last_use[input] = index;
    last_use.insert(last_use.end(), steps_[index].outputs.size(), index);
  }
  for (const int output : outputs_) last_use[output] = after_steps;

  lifetimes_ = {{kBeforeSteps, after_steps}};  // The scratch, which stays in one place and so in the cache.
  const auto add_piece = [&](int first, int value) {
    pieces_.push_back(static_cast<int>(lifetimes_.size()));
    lifetimes_.push_back({first, last_use[value]});
  };
  for (const int input : inputs_) add_piece(kBeforeSteps, input);
  for (int index = 0; index < after_steps; ++index) {
    const Step& step = steps_[index];
    const int reusable = step.layer->reusable_input(), value = reusable < 0 ? -1 : step.inputs[reusable];
    if (value >= 0 && last_use[value] == index && std::count(step.inputs.begin(), step.inputs.end(), value) == 1) {
      pieces_.push_back(pieces_[value]);
      lifetimes_[pieces_.back()].last = last_use[step.outputs[0]];
    } else {
      add_piece(index, step.outputs[0]);
    }
    for (const int output : std::span(step.outputs).subspan(1)) add_piece(index, output);
  }
}

Program::Sizes Program::measure(std::span<const Shape> input_shapes, size_t least_scratch_bytes) const {
  require(input_shapes.size() == inputs_.size(), "{} inputs were given, expected {}", input_shapes.size(),
          inputs_.size());
  Sizes sizes{{}, std::vector<size_t>(lifetimes_.size())};
  size_t& scratch = sizes.pieces[kScratchPiece] = least_scratch_bytes;
  for (const int input : inputs_) sizes.values.push_back({input_types_[input], input_shapes[input]});
  std::vector<TensorType> inputs;
  for (const Step& step : steps_) {
    inputs.clear();
    for (const int input : step.inputs) inputs.push_back(sizes.values[input]);
    concerning(step.name, [&] {
      const std::vector<TensorType> outputs = step.layer->output_types(inputs);
      require(outputs.size() == step.outputs.size(), "it has {} outputs, expected {}", step.outputs.size(),
              outputs.size());
      sizes.values.insert(sizes.values.end(), outputs.begin(), outputs.end());
      scratch = std::max(scratch, step.layer->scratch_bytes(device_, inputs));
    });
  }
  for (size_t value = 0; value < sizes.values.size(); ++value) {
    size_t& bytes = sizes.pieces[pieces_[value]];
    bytes = std::max(bytes, sizes.values[value].shape.count() * size_of(sizes.values[value].dtype));
  }
  return sizes;
}

}  // namespace ws
