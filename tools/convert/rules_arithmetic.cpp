// The elementwise operators. Each is a formula.
#include <cmath>

#include "tools/convert/call.h"

namespace ws::convert {
namespace {

// In `steps`, {0} and {1} are the attributes, which are given with their defaults.
Rule steps_rule(const std::string& steps, size_t inputs,
                const std::vector<std::pair<std::string, double>>& numbers = {}, std::optional<Kind> kind = {}) {
  std::string names;
  for (const auto& number : numbers) names += number.first + " ";
  return {names, one([=](const Call& call) {
            require(call.inputs().size() == inputs, "it has {} inputs, expected {}", call.inputs().size(), inputs);
            double values[2] = {};
            for (size_t i = 0; i < numbers.size(); ++i) values[i] = call.real(numbers[i].first, numbers[i].second);
            return formula(fmt::format(fmt::runtime(steps), values[0], values[1]), call.inputs(), kind);
          })};
}

Rule comparison(const std::string& steps, size_t inputs = 2) { return steps_rule(steps, inputs, {}, Kind::i64); }

Value folded(const Call& call, const std::string& op) {
  Value result = call[0];
  for (size_t i = 1; i < call.inputs().size(); ++i) result = formula(op + " x0 x1", {result, call[i]});
  return result;
}

Value clip(const Call& call) {
  Value result = call[0];
  for (const auto& [op, name, index] : {std::tuple{"maximum", "min", 1}, {"minimum", "max", 2}}) {
    const Value bound =
        call.has(name) ? call.net.floats({}, {static_cast<float>(call.real(name))}) : call.optional(index);
    if (bound) result = formula(fmt::format("{} x0 x1", op), {result, bound});
  }
  return result;
}

Value power(const Call& call) {
  require_supported(call[0].is_float() || !call[1].is_float(), "it raises integers to a power in floats");
  const bool is_number = call[1].is_constant() && call[1].shape().count() == 1;
  const double exponent = is_number ? constant_number(call[1], "the exponent") : NAN;
  return formula(exponent == 2     ? "multiply x0 x0"
                 : exponent == 3   ? "multiply x0 x0; multiply t0 x0"
                 : exponent == 0.5 ? "sqrt x0"
                                   : "power x0 x1",
                 call.inputs());
}

Value gelu(const Call& call) {
  if (call.text("approximate", "none") == "none") return formula("gelu x0", {call[0]});
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  return formula(
      "multiply x0 x0; multiply_add t0 0.07135481627260025 1.5957691216057308; multiply t1 x0; sigmoid t2; "
      "multiply t3 x0",
      {call[0]});
}

Value cast(const Value& value, int64_t type) {
  const DType dtype = storage_for(type);
  require_supported(type != onnx_type::kBFloat16, "it rounds to {}", onnx_type_name(type));
  if (type == onnx_type::kBool) {
    return formula("select x0 1 0", {value.is_float() ? value : stored_as(value, Kind::i64)}, Kind::i64);
  }
  if (dtype != DType::f32) return stored_as(value, dtype == DType::u8 ? Kind::u8 : Kind::i64);
  const bool narrows = value.net->feeds_product() && value.known == Known::when_run;
  Value floats = value.is_float() ? value : stored_as(value, narrows ? Kind::model : Kind::f32);
  // Digits beyond f16's are kept, but in a result its range holds.
  if (type != onnx_type::kHalf || value.net->feeds_product()) return floats;
  return formula("abs x0; less t0 65520; multiply x0 inf; select t1 x0 t2", {floats}, Kind::f32);
}

Value cast_like(const Call& call) {
  require_supported(call[1].declared_type != 0 || call[1].is_float(), "it casts to the type of computed integers");
  return cast(call[0], call[1].declared_type != 0 ? call[1].declared_type : onnx_type::kFloat);
}

Value dropout(const Call& call) {
  require_supported(!call.optional(2) || constant_number(call[2], "training_mode") == 0, "it is in training mode");
  return call[0];
}

Value infinite(const Call& call) {
  return formula(
      fmt::format("equal x0 {}; equal x0 {}; maximum t0 t1", call.integer("detect_positive", 1) ? "inf" : "nan",
                  call.integer("detect_negative", 1) ? "-inf" : "nan"),
      {call[0]}, Kind::i64);
}

}  // namespace

Rules arithmetic_rules() {
  Rules rules{
      {"Cast", {"to saturate", one([](const Call& call) { return cast(call[0], call.integer("to")); })}},
      {"CastLike", {"saturate", one(cast_like), Flow::first}},
      {"Clip", {"min max", one(clip)}},
      {"Dropout", {"ratio seed", one(dropout)}},
      {"Identity", {"", one([](const Call& call) { return call[0]; })}},
      {"IsInf", {"detect_negative detect_positive", one(infinite)}},
      {"Gelu", {"approximate=none|tanh", one(gelu)}},
      {"Max", {"", one([](const Call& call) { return folded(call, "maximum"); })}},
      {"Mean", {"", one([](const Call& call) {
                  return formula(fmt::format("divide x0 {}", call.inputs().size()), {folded(call, "add")});
                })}},
      {"Min", {"", one([](const Call& call) { return folded(call, "minimum"); })}},
      {"Mod", {"fmod=0|1", one([](const Call& call) {
                 return formula(call.integer("fmod", 0) ? "remainder x0 x1" : "modulo x0 x1", {call[0], call[1]});
               })}},
      {"Pow", {"", one(power)}},
      {"Sum", {"", one([](const Call& call) { return folded(call, "add"); })}},

      {"Add", steps_rule("add x0 x1", 2)},
      {"Sub", steps_rule("subtract x0 x1", 2)},
      {"Mul", steps_rule("multiply x0 x1", 2)},
      {"Div", steps_rule("divide x0 x1", 2)},
      {"Neg", steps_rule("multiply x0 -1", 1)},
      {"Reciprocal", steps_rule("divide 1 x0", 1)},
      {"Where", steps_rule("select x0 x1 x2", 3)},

      {"Equal", comparison("equal x0 x1")},
      {"Less", comparison("less x0 x1")},
      {"LessOrEqual", comparison("less_equal x0 x1")},
      {"Greater", comparison("less x1 x0")},
      {"GreaterOrEqual", comparison("less_equal x1 x0")},
      {"IsNaN", comparison("equal x0 x0; equal t0 0", 1)},
      {"Not", comparison("equal x0 0", 1)},
      {"And", comparison("minimum x0 x1")},
      {"Or", comparison("maximum x0 x1")},
      {"Xor", comparison("equal x0 x1; equal t0 0")},

      {"Celu", steps_rule("divide x0 {0}; exp t0; subtract t1 1; multiply t2 {0}; less x0 0; select t4 t3 x0", 1,
                          {{"alpha", 1}})},
      {"Elu", steps_rule("minimum x0 0; exp t0; subtract t1 1; relu x0; multiply_add t2 {0} t3", 1, {{"alpha", 1}})},
      {"HardSigmoid", steps_rule("multiply_add x0 {0} {1}; relu t0; minimum t1 1", 1, {{"alpha", 0.2}, {"beta", 0.5}})},
      {"HardSwish", steps_rule("hard_swish x0", 1)},
      {"LeakyRelu", steps_rule("less x0 0; multiply x0 {0}; select t0 t1 x0", 1, {{"alpha", 0.01}})},
      {"Mish", steps_rule("softplus x0; tanh t0; multiply t1 x0", 1)},
      {"PRelu", steps_rule("less x0 0; multiply x0 x1; select t0 t1 x0", 2)},
      {"Selu", steps_rule("minimum x0 0; exp t0; subtract t1 1; relu x0; multiply_add t2 {0} t3; multiply t4 {1}", 1,
                          {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}})},
      {"Softsign", steps_rule("abs x0; add t0 1; divide x0 t1", 1)},
      {"Swish", steps_rule("multiply x0 {0}; sigmoid t0; multiply t1 x0", 1, {{"alpha", 1}})},
      {"ThresholdedRelu", steps_rule("less {0} x0; select t0 x0 0", 1, {{"alpha", 1}})},
  };
  for (std::string name : {"abs", "atan", "ceil", "cos", "erf", "exp", "floor", "log", "relu", "round", "sigmoid",
                           "sign", "sin", "softplus", "sqrt", "tanh"}) {
    const Rule rule = steps_rule(name + " x0", 1);
    name[0] = static_cast<char>(std::toupper(name[0]));
    rules[name] = rule;
  }
  return rules;
}

}  // namespace ws::convert
