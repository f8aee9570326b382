// Matrix products and the LSTM. A product with constant weights is a 1x1 convolution.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/convert/call.h"

namespace ws::convert {
namespace {

// `weight` is [outputs, inputs], and acts on the last axis.
Value projected(const Value& value, const Value& weight, const Value& bias = {}) {
  return value.net->add({"conv",
                         {stored_as(innermost(value, -1), Kind::model)},
                         {},
                         {{"weight", plain(unsqueezed(weight, {2, 3}))}, {"bias", bias}}});
}

Value with_last_axes_swapped(const Value& value) {
  Integers axes = axes_from(0, value.rank());
  std::swap(axes[axes.size() - 2], axes.back());
  return transposed(value, axes);
}

// As NumPy's matmul.
Value product(const Value& left, const Value& right) {
  require_supported(left.is_float() && right.is_float(), "it multiplies integers");
  require(left.rank() > 0 && right.rank() > 0, "an input has no dimensions");
  if (right.rank() == 1) return squeezed(product(left, unsqueezed(right, {1})), {-1});
  if (left.rank() == 1) return squeezed(product(unsqueezed(left, {0}), right), {-2});
  if (right.is_constant() && right.rank() == 2) return projected(left, with_last_axes_swapped(right));
  const int rank = std::max(left.rank(), right.rank());
  const bool lies_transposed = right.stored_axis(-2) > right.stored_axis(-1);
  const auto operand = [&](const Value& value) { return stored_as(plain(with_rank(value, rank)), Kind::model); };
  return left.net->add({"matmul",
                        {operand(left), operand(lies_transposed ? with_last_axes_swapped(right) : right)},
                        {{"transposed", int64_t{lies_transposed}}}});
}

Value gemm(const Call& call) {
  const auto matrix = [&](size_t index, const char* flag) {
    require(call[index].rank() == 2, "input {} is {}, expected a matrix", index, call[index].shape());
    return call.integer(flag, 0) != 0 ? with_last_axes_swapped(call[index]) : call[index];
  };
  const auto scaled = [&](const Value& value, const char* name) {
    return call.real(name, 1) == 1 ? value : formula(fmt::format("multiply x0 {}", call.real(name)), {value});
  };
  const Value result = scaled(product(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  return call.optional(2) ? formula("add x0 x1", {result, scaled(call[2], "beta")}) : result;
}

Values lstm(const Call& call) {
  const std::vector<std::string> activations = call.texts("activations");
  for (size_t i = 0; i < activations.size(); ++i) {
    require_supported(activations[i] == (i % 3 == 0 ? "Sigmoid" : "Tanh"), "its activations are {}", activations);
  }
  require_supported(!call.optional(7), "it has peepholes");
  require(call[0].rank() == 3 && call[1].rank() == 3 && call[2].rank() == 3, "its input or weights lack 3 dimensions");
  const int64_t directions = call[2].shape()[0], hidden = call[2].shape()[2];
  require(call.integer("hidden_size", hidden) == hidden, "hidden_size is not that of its weights, {}", call[2].shape());

  // From here on the axes are those of layout 0: [time, batch, ...] and [direction, batch, hidden].
  const bool batch_first = call.integer("layout", 0) != 0;
  const auto swapped_if_batch_first = [&](const Value& value) {
    return batch_first ? transposed(value, {1, 0, 2}) : value;
  };
  const Value bias =
      call.optional(3) ? reshaped(reduced(reshaped(call[3], {directions, 2, -1}), "sum", {1}), {-1}) : Value{};
  const Value gates = projected(swapped_if_batch_first(call[0]), flattened(call[1], 2), bias);

  const bool wants_state = call.has_output(1) || call.has_output(2);
  NodeRequest request{"lstm",
                      {gates},
                      {{"direction", call.text("direction", "forward")},
                       {"layout", gates.order[0] == 0 ? "time_major" : "batch_major"},
                       {"final_state", int64_t{wants_state}}},
                      {{"weight", plain(call[2])}},
                      {},
                      std::vector(wants_state ? 3 : 1, gates.order)};
  for (const auto& [name, index] : {std::pair{"lengths", 4}, {"initial_h", 5}, {"initial_c", 6}}) {
    if (!call.optional(index)) continue;
    request.attributes[name] = int64_t{1};
    request.inputs.push_back(
        index == 4 ? call[4] : stored_as(laid_out(swapped_if_batch_first(call[index]), gates.order), Kind::model));
  }
  Values results = call.net.add_node(request);
  results[0] = transposed(reshaped(results[0], {0, 0, directions, hidden}),
                          batch_first ? Integers{1, 0, 2, 3} : Integers{0, 2, 1, 3});
  for (Value& state : std::span(results).subspan(1)) state = swapped_if_batch_first(state);
  return results;
}

}  // namespace

Rules product_rules() {
  return {
      {"Gemm", {"alpha beta transA transB", one(gemm), Flow::product}},
      {"LSTM", {"activations direction hidden_size input_forget=0 layout=0|1", lstm, Flow::product}},
      {"MatMul", {"", one([](const Call& call) { return product(call[0], call[1]); }), Flow::product}},
  };
}

}  // namespace ws::convert
