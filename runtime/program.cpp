#include "runtime/program.h"

#include <algorithm>

namespace ws {
namespace {

// The inputs whose memory a step's kernel reads.
std::span<const int> data_inputs(const Program::Step& step) {
  return std::span(step.inputs).first(std::min(step.inputs.size(), step.layer->first_planning_input()));
}

}  // namespace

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
  residents_.resize(values.size());
  while (first_counting_step_ < steps_.size() && !steps_[first_counting_step_].layer->counts_rows()) {
    ++first_counting_step_;
  }
  place_steps();
  assign_pieces();
}

void Program::place_steps() {
  std::vector<bool> needed(residents_.size()), known(residents_.size());
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const bool for_planning = needed[step->outputs[0]] && step->layer->placement() != Placement::shapes;
    for (const int input : std::span(step->inputs).subspan(for_planning ? 0 : data_inputs(*step).size())) {
      needed[input] = true;
    }
  }
  const auto is_known = [&](int value) -> bool { return known[value]; };
  for (Step& step : steps_) {
    const auto planning = std::span(step.inputs).subspan(data_inputs(step).size());
    require(std::all_of(planning.begin(), planning.end(), is_known),
            "{}: its size depends on the data, expected it to follow from the inputs' sizes", step.name);
    const Placement placement = step.layer->placement();
    const int output = step.outputs[0];
    const bool suits_host =
        placement == Placement::anywhere || (placement == Placement::host_if_needed && needed[output]);
    if (placement == Placement::constant) {
      step.work = Work::none;
      residents_[output] = step.layer->resident();
    } else if (placement == Placement::shapes ||
               (suits_host && std::all_of(step.inputs.begin(), step.inputs.end(), is_known))) {
      step.work = Work::planned;
    }
    known[output] = step.work != Work::kernel;
  }
}

void Program::assign_pieces() {
  constexpr int kBeforeSteps = -1;
  const int after_steps = static_cast<int>(steps_.size());
  std::vector<int> last_use(residents_.size(), kBeforeSteps);
  for (int index = 0; index < after_steps; ++index) {
    if (steps_[index].work != Work::kernel) continue;
    for (const int input : data_inputs(steps_[index])) last_use[input] = index;
    for (const int output : steps_[index].outputs) last_use[output] = index;
  }
  for (const int output : outputs_) last_use[output] = after_steps;

  lifetimes_ = {{kBeforeSteps, after_steps}};  // The scratch, which stays in one place and so in the cache.
  pieces_.assign(residents_.size(), kNoPiece);
  const auto add_piece = [&](int first, int value) {
    pieces_[value] = static_cast<int>(lifetimes_.size());
    lifetimes_.push_back({first, last_use[value]});
  };
  for (const int input : inputs_) add_piece(kBeforeSteps, input);
  for (int index = 0; index < after_steps; ++index) {
    const Step& step = steps_[index];
    const int output = step.outputs[0];
    if (step.work == Work::none || last_use[output] == kBeforeSteps) continue;
    const int reusable = step.work == Work::kernel ? step.layer->reusable_input() : -1;
    const int value = reusable < 0 ? -1 : step.inputs[reusable];
    if (value >= 0 && pieces_[value] != kNoPiece && last_use[value] == index &&
        std::count(step.inputs.begin(), step.inputs.end(), value) == 1) {
      pieces_[output] = pieces_[value];
      lifetimes_[pieces_[output]].last = last_use[output];
    } else {
      add_piece(index, output);
    }
    for (const int other : std::span(step.outputs).subspan(1)) add_piece(index, other);
  }
}

void Program::make_room(int value, Sizes& sizes) const {
  if (pieces_[value] == kNoPiece) return;
  size_t& bytes = sizes.pieces[pieces_[value]];
  bytes = std::max(bytes, sizes.values[value].shape.count() * size_of(sizes.values[value].dtype));
}

void Program::measure_step(const Step& step, Sizes& sizes) const {
  std::vector<TensorType> inputs;
  inputs.reserve(step.inputs.size());
  for (const int input : step.inputs) inputs.push_back(sizes.values[input]);
  concerning(step.name, [&] {
    std::vector<TensorType> outputs = step.layer->output_types(inputs);
    require(outputs.size() == step.outputs.size(), "it has {} outputs, expected {}", step.outputs.size(),
            outputs.size());
    if (step.work == Work::planned) sizes.storage[step.outputs[0]] = evaluate_on_host(*step.layer, inputs, outputs[0]);
    if (step.work == Work::kernel) {
      size_t& scratch = sizes.pieces[kScratchPiece];
      scratch = std::max(scratch, step.layer->scratch_bytes(device_, inputs));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      sizes.values[step.outputs[i]] = outputs[i];
      make_room(step.outputs[i], sizes);
    }
  });
}

Program::Sizes Program::measure(std::span<const Shape> input_shapes, size_t least_scratch_bytes) const {
  require(input_shapes.size() == inputs_.size(), "{} inputs were given, expected {}", input_shapes.size(),
          inputs_.size());
  Sizes sizes{std::vector<TensorType>(pieces_.size()), std::vector<HostBytes>(pieces_.size()),
              std::vector<size_t>(lifetimes_.size())};
  sizes.pieces[kScratchPiece] = least_scratch_bytes;
  for (const int input : inputs_) {
    sizes.values[input] = {input_types_[input], input_shapes[input]};
    make_room(input, sizes);
  }
  for (const Step& step : std::span(steps_).first(first_counting_step_)) measure_step(step, sizes);
  return sizes;
}

}  // namespace ws
