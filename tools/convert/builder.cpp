#include "tools/convert/builder.h"

#include <algorithm>

#include "kernels/layout/layout.h"
#include "layers/table.h"

namespace ws::convert {
namespace {

// Larger results of Expand and the like are made when the model runs, rather than stored.
constexpr int64_t kMaxGrownValues = 1 << 20;

Kind kind_of(DType dtype, Kind of_floats) {
  return dtype == DType::i64 ? Kind::i64 : dtype == DType::u8 ? Kind::u8 : of_floats;
}

template <class T>
Value constant_of(Builder& net, DType dtype, const Shape& shape, std::vector<T> values) {
  require(std::ssize(values) == shape.count(), "a constant has {} values, expected {}", values.size(), shape);
  const auto owned = std::make_shared<const std::vector<T>>(std::move(values));
  return net.constant({dtype, shape, owned->data()}, owned);
}

Known knowledge_of(const Layer& layer, const Values& inputs, const Shape& result) {
  const Placement placement = layer.placement();
  if (placement == Placement::shapes) return inputs[0].has_fixed_size ? Known::always : Known::when_planned;
  if (placement == Placement::device || (placement == Placement::host_if_needed && result.count() > kMaxGrownValues)) {
    return Known::when_run;
  }
  Known known = Known::always;
  for (const Value& input : inputs) known = std::min(known, input.known);
  return known;
}

}  // namespace

std::string Builder::fresh_name() { return fmt::format("{}~{}", source_name_, ++names_given_); }

void Builder::begin(const std::string& source_name, bool feeds_product) {
  source_name_ = source_name;
  feeds_product_ = feeds_product;
}

Value Builder::input(const GraphInput& input, const Shape& example) {
  const DType dtype = input.plain_type.value_or(DType::f32);
  model_.graph.inputs.push_back(input);
  source_names_[input.name] = input.name;
  return values_[input.name] = {
             .net = this,
             .name = input.name,
             .kind = kind_of(dtype, input.plain_type ? Kind::f32 : Kind::model),
             .order = (input.plain_type ? plain_order : channels_last_order)(example.rank()),
             .stored = {dtype, input.plain_type ? example : channels_last_shape(example)},
             .has_fixed_size = std::count(input.sizes.begin(), input.sizes.end(), GraphInput::kAnySize) == 0};
}

Value Builder::constant(const TensorType& type, HostBytes owner) {
  return {this, fresh_name(),    kind_of(type.dtype, Kind::f32), plain_order(type.shape.rank()), type, Known::always,
          true, std::move(owner)};
}

Value Builder::floats(const Shape& shape, std::vector<float> values) {
  return constant_of(*this, DType::f32, shape, std::move(values));
}

Value Builder::integers(const Shape& shape, Integers values) {
  return constant_of(*this, DType::i64, shape, std::move(values));
}

std::string Builder::tensor_for(const Value& constant) {
  model_.tensors[constant.name] = {constant.stored.values, constant.stored.dtype, constant.stored.shape};
  model_.storage.push_back(constant.owner);
  return constant.name;
}

void Builder::make_available(const Value& value) {
  if (!values_.emplace(value.name, value).second) return;
  model_.graph.nodes.push_back({value.name, "constant", {}, {value.name}, {}, {{"value", tensor_for(value)}}});
}

Values Builder::add_node(NodeRequest request) {
  Node node{source_name_, request.op, {}, {}, std::move(request.attributes)};
  for (const auto& [role, weight] : request.weights) {
    if (!weight) continue;
    require_supported(weight.is_constant(), "its {} is made when the model runs, expected a constant", role);
    node.weights[role] = tensor_for(weight);
  }
  std::vector<TensorType> types;
  for (const Value& input : request.inputs) {
    require(static_cast<bool>(input), "an input is missing");
    node.inputs.push_back(input.name);
    types.push_back(input.stored);
  }
  NodeReader reader(node, model_, cpu_device(), DType::f32);
  const std::unique_ptr<Layer> layer = layer_table().at(node.op)(reader);
  reader.require_all_read();
  bool has_fixed_size = !layer->counts_rows();
  for (size_t i = 0; i < types.size(); ++i) {
    const Value& input = request.inputs[i];
    const bool plans = i >= layer->first_planning_input();
    require_supported(!plans || input.known != Known::when_run,
                      "a size or a position comes from the data, expected it to follow from constants and shapes");
    has_fixed_size &= plans ? input.is_constant() : input.has_fixed_size;
  }

  const std::vector<TensorType> result_types = layer->output_types(types);
  const Known known = knowledge_of(*layer, request.inputs, result_types[0].shape);
  if (request.orders.empty()) request.orders = {request.inputs.at(0).order};
  require(request.orders.size() == result_types.size(), "{} has {} results", node.op, result_types.size());
  Values results;
  for (const TensorType& type : result_types) {
    Value result{this,
                 fresh_name(),
                 kind_of(type.dtype, request.kind.value_or(request.inputs.at(0).kind)),
                 request.orders[results.size()],
                 {type.dtype, type.shape},
                 known,
                 has_fixed_size};
    if (known != Known::when_run) result.owner = evaluate_on_host(*layer, types, result.stored);
    node.outputs.push_back(result.name);
    results.push_back(std::move(result));
  }
  if (known == Known::always) return results;
  for (const Value& input : request.inputs) make_available(input);
  for (const Value& result : results) {
    values_[result.name] = result;
    ops_[result.name] = node.op;
  }
  model_.graph.nodes.push_back(std::move(node));
  require_supported(model_.graph.nodes.size() < Graph::kMaxNodes, "the model needs more than {} nodes",
                    Graph::kMaxNodes);
  return results;
}

std::string Builder::op_of(const Value& value) const { return ops_.contains(value.name) ? ops_.at(value.name) : ""; }

void Builder::suggest_name(const Value& value, const std::string& name) {
  if (ops_.contains(value.name) && source_names_.emplace(value.name, name).second) values_[value.name] = value;
}

void Builder::add_output(const Value& value, const std::string& name) {
  std::vector<std::string>& outputs = model_.graph.outputs;
  Value output = value;
  const bool is_input = !ops_.contains(value.name) && !value.is_constant();
  if (value.is_constant()) {
    output.name = fresh_name();
    make_available(output);
  } else if ((is_input && value.name != name) || std::count(outputs.begin(), outputs.end(), value.name) > 0) {
    const Order same = plain_order(value.rank());
    output = add({"permute", {value}, {{"axes", Integers(same.begin(), same.end())}}});
  }
  std::erase_if(source_names_, [&](const auto& entry) { return entry.second == name; });
  source_names_[output.name] = name;
  values_[output.name] = output;
  outputs.push_back(output.name);
}

Builder::Result Builder::finish() && {
  const auto rename = [&](std::string& name) {
    if (const auto found = source_names_.find(name); found != source_names_.end()) name = found->second;
  };
  Graph& graph = model_.graph;
  for (Node& node : graph.nodes) {
    std::for_each(node.inputs.begin(), node.inputs.end(), rename);
    std::for_each(node.outputs.begin(), node.outputs.end(), rename);
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), rename);
  drop_dead_nodes(graph);
  Result result{std::move(model_)};
  for (auto& [name, value] : values_) {
    rename(value.name);
    result.values[value.name] = value;
  }
  return result;
}

}  // namespace ws::convert
