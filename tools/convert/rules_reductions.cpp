// Reductions, and the normalisations that are made of them.
#include "tools/convert/call.h"

namespace ws::convert {
namespace {

// Squares and exponentials would soon overflow f16.
Value wide_formula(const std::string& steps, const Values& inputs) {
  return formula(steps, inputs, inputs[0].is_float() ? Kind::f32 : Kind::i64);
}

using Reduce = std::function<Value(const Value&, const Integers&)>;

Reduce reducing(const std::string& mode, const std::string& before = "", const std::string& after = "") {
  return [=](const Value& value, const Integers& axes) {
    const Value result = reduced(before.empty() ? value : wide_formula(before, {value}), mode, axes);
    return after.empty() ? result : formula(after, {result});
  };
}

Value log_sum_exp(const Value& value, const Integers& axes) {
  const Value shift = wide_formula("abs x0; less t0 inf; select t1 x0 0", {reduced(value, "max", axes)});
  return formula("log x0; add t0 x1",
                 {reduced(wide_formula("subtract x0 x1; exp t0", {value, shift}), "sum", axes), shift});
}

Rule reduce_rule(const Reduce& reduce) {
  return {"axes keepdims noop_with_empty_axes", one([=](const Call& call) {
            const Value given = call.list_or_input("axes", 1);
            Integers axes = given ? constant_integers(given, "axes") : Integers();
            if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0) axes = axes_from(0, call[0].rank());
            const Value result = reduce(call[0], axes);
            return call.integer("keepdims", 1) != 0 ? result : squeezed(result, axes);
          })};
}

// Truth values are kept as integers, whose extremes are not those of an empty set of truth values.
Reduce extreme(const std::string& mode) {
  return [=](const Value& value, const Integers& axes) {
    require_supported(value.is_float() || value.shape().count() > 0, "it takes the {} of no integers", mode);
    return reduced(value, mode, axes);
  };
}

Rule place_rule(const std::string& extreme) {
  return {"axis keepdims select_last_index", one([=](const Call& call) {
            const Integers axes{call.integer("axis", 0)};
            const Value places =
                reduced(call[0], (call.integer("select_last_index", 0) ? "last_" : "first_") + extreme, axes);
            return call.integer("keepdims", 1) != 0 ? places : squeezed(places, axes);
          }),
          Flow::none};
}

Rule global_pool(const std::string& mode) {
  return {"", one([=](const Call& call) { return reduced(call[0], mode, axes_from(2, call[0].rank())); })};
}

Rule softmax_rule(const std::string& form) {
  return {"axis", one([=](const Call& call) {
            const int axis = call[0].axis(call.integer("axis", call.opset < 13 ? 1 : -1));
            if (call.opset >= 13 || axis + 1 == call[0].rank()) return softmax(call[0], axis, form);
            // Before opset 13, all the axes from that one on count as one.
            return reshaped(softmax(flattened(call[0], axis), 1, form), shape_of(call[0]), true);
          })};
}

// A list with a value for each channel, shaped to broadcast against `map`.
Value per_channel(const Value& list, const Value& map) {
  require(list.rank() == 1 && map.rank() >= 2, "a list for the channels of {} is {}", map.shape(), list.shape());
  return unsqueezed(list, axes_from(1, map.rank() - 1));
}

Value scaled_by_channel(const Value& map, const Value& scale, const Value& shift) {
  return formula("multiply_add x0 x1 x2", {map, per_channel(scale, map), per_channel(shift, map)});
}

Value batch_norm(const Call& call) {
  require_supported(!call.has_output(1), "it is in training mode");
  const Value scale =
      formula(fmt::format("add x1 {}; sqrt t0; divide x0 t1", call.real("epsilon", 1e-5)), {call[1], call[4]});
  return scaled_by_channel(call[0], scale, formula("multiply x1 x2; subtract x0 t0", {call[2], call[3], scale}));
}

struct Standardized {
  Value value, mean, inverse_deviation;
};

Standardized standardized(const Value& value, const Integers& axes, double epsilon) {
  const Value mean = reduced(value, "mean", axes);
  const Value variance = reduced(wide_formula("subtract x0 x1; multiply t0 t0", {value, mean}), "mean", axes);
  const Value inverse = wide_formula(fmt::format("add x0 {}; sqrt t0; divide 1 t1", epsilon), {variance});
  return {formula("subtract x0 x1; multiply t0 x2", {value, mean, inverse}), mean, inverse};
}

Value instance_norm(const Call& call) {
  const Value value = standardized(call[0], axes_from(2, call[0].rank()), call.real("epsilon", 1e-5)).value;
  return scaled_by_channel(value, call[1], call[2]);
}

Value group_norm(const Call& call) {
  const Value& map = call[0];
  const Value sizes = concatenated({call.net.list({0, call.integer("num_groups"), -1}), shape_of(map, 2)}, 0);
  Value value = standardized(reshaped(map, sizes), axes_from(2, map.rank() + 1), call.real("epsilon", 1e-5)).value;
  // Opset 18 has a scale for each group, and 21 one for each channel.
  if (call.opset < 21) return reshaped(scaled_by_channel(value, call[1], call[2]), shape_of(map));
  return scaled_by_channel(reshaped(value, shape_of(map)), call[1], call[2]);
}

Values layer_norm(const Call& call) {
  const Standardized parts = standardized(call[0], axes_from(call[0].axis(call.integer("axis", -1)), call[0].rank()),
                                          call.real("epsilon", 1e-5));
  const Value shift = call.optional(2) ? call[2] : call.net.floats({}, {0});
  return {formula("multiply_add x0 x1 x2", {parts.value, call[1], shift}), parts.mean, parts.inverse_deviation};
}

Value lp_norm(const Call& call) {
  const Reduce length =
      call.integer("p", 2) == 1 ? reducing("sum", "abs x0") : reducing("sum", "multiply x0 x0", "sqrt x0");
  return formula("divide x0 x1; select x1 t0 0", {call[0], length(call[0], {call.integer("axis", -1)})});
}

Value local_response_norm(const Call& call) {
  const int64_t size = call.integer("size");
  const int rank = call[0].rank();
  require_supported(size >= 1 && size <= 64 && rank >= 2, "size is {}, expected 1 to 64 channels", size);
  Integers pads(size_t{2} * rank, 0);
  pads[1] = (size - 1) / 2;
  pads[rank + 1] = size / 2;
  const Value squares = padded(wide_formula("multiply x0 x0", {call[0]}), call.net.list(pads));
  Value sum = sliced(squares, 1, size - 1, kToEnd);
  for (int64_t first = 0; first + 1 < size; ++first) {
    sum = wide_formula("add x0 x1", {sum, sliced(squares, 1, first, first + 1 - size)});
  }
  const double beta = call.real("beta", 0.75);  // The usual one needs no slow power.
  const std::string power =
      beta == 0.75 ? "sqrt t0; sqrt t1; multiply t1 t2; divide x0 t3" : fmt::format("power t0 {}; divide x0 t1", beta);
  return formula(fmt::format("multiply_add x1 {} {}; {}", call.real("alpha", 1e-4) / static_cast<double>(size),
                             call.real("bias", 1), power),
                 {call[0], sum});
}

}  // namespace

Rules reduction_rules() {
  return {
      {"ArgMax", place_rule("max")},
      {"ArgMin", place_rule("min")},
      {"BatchNormalization", {"epsilon momentum spatial=1 training_mode=0", one(batch_norm)}},
      {"GlobalAveragePool", global_pool("mean")},
      {"GlobalMaxPool", global_pool("max")},
      {"GroupNormalization", {"epsilon num_groups stash_type=1", one(group_norm)}},
      {"InstanceNormalization", {"epsilon", one(instance_norm)}},
      {"LRN", {"alpha beta bias size", one(local_response_norm)}},
      {"LayerNormalization", {"axis epsilon stash_type=1", layer_norm}},
      {"LogSoftmax", softmax_rule("logarithms")},
      {"LpNormalization", {"axis p=1|2", one(lp_norm)}},
      {"ReduceL1", reduce_rule(reducing("sum", "abs x0"))},
      {"ReduceL2", reduce_rule(reducing("sum", "multiply x0 x0", "sqrt x0"))},
      {"ReduceLogSum", reduce_rule(reducing("sum", "", "log x0"))},
      {"ReduceLogSumExp", reduce_rule(log_sum_exp)},
      {"ReduceMax", reduce_rule(extreme("max"))},
      {"ReduceMean", reduce_rule(reducing("mean"))},
      {"ReduceMin", reduce_rule(extreme("min"))},
      {"ReduceProd", reduce_rule(reducing("product"))},
      {"ReduceSum", reduce_rule(reducing("sum"))},
      {"ReduceSumSquare", reduce_rule(reducing("sum", "multiply x0 x0"))},
      {"Softmax", softmax_rule("probabilities")},
  };
}

}  // namespace ws::convert
