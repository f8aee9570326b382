// TopK and NonZero, and what the other rules for detectors are made of.
#include <fmt/format.h>

#include "tools/convert/detection.h"

namespace ws::convert {
namespace {

// No float holds every i64, so they are ranked by three digits in turn, the lowest first. Each round keeps the order of
// ties.
Value best_integer_places(const Value& values, const Value& k, int64_t axis, int sign) {
  constexpr int64_t kBase = 1 << 22;
  Value rest = values, places;
  for (int round = 0; round < 3; ++round) {
    const bool is_last = round == 2;
    const Value digit = is_last ? rest : formula(fmt::format("modulo x0 {}", kBase), {rest});
    const Value scores = formula(fmt::format("multiply x0 {}", sign), {stored_as(digit, Kind::f32)}, Kind::f32);
    const Value order = best_places(scores, is_last ? k : shape_of(values, Integers{axis}), axis);
    places = places ? taken_along(places, order, axis) : order;
    if (is_last) break;
    rest = taken_along(formula(fmt::format("subtract x0 x1; divide t0 {}", kBase), {rest, digit}), order, axis);
  }
  return places;
}

// The results are always sorted, which `sorted` = 0 allows too.
Values top_k(const Call& call) {
  const int axis = call[0].axis(call.integer("axis", -1)), sign = call.integer("largest", 1) != 0 ? 1 : -1;
  require(!call.has("k") || !call.optional(1), "k is both an attribute and an input");
  const Value k = call.has("k") ? call.net.list({call.integer("k")}) : call[1], values = innermost(call[0], axis);
  const Value places = values.kind == Kind::i64 ? best_integer_places(values, k, axis, sign)
                       : sign > 0
                           ? best_places(values, k, axis)
                           : best_places(formula("multiply x0 -1", {stored_as(values, Kind::f32)}, Kind::f32), k, axis);
  return {taken_along(values, places, axis), places};
}

}  // namespace

void add_plugin(Rules& rules, const std::string& name, Rule rule) {
  rule.attributes += " plugin_version=1|2 plugin_namespace=";
  for (const char* domain : {"", "TRT::", "trt.plugins::", "Paddle::"}) rules[domain + name] = rule;
}

Integers integer_or_list(const Call& call, const std::string& name, const Integers& fallback) {
  if (!call.has(name)) return fallback;
  try {
    return Integers(fallback.size(), call.integer(name));
  } catch (const Error&) {
    return call.integers(name);
  }
}

void require_at_most_inputs(const Call& call, size_t count) {
  require_supported(!call.optional(count), "it has more than {} inputs", count);
}

Value plain_f32(const Value& value, std::string_view what, int rank) {
  require_supported(value.is_float() && value.rank() == rank, "{} is {} {}, expected floats in {} dimensions", what,
                    name_of(value.stored.dtype), value.shape(), rank);
  return stored_as(plain(value), Kind::f32);
}

Value places_along(const Value& value, int64_t axis) {
  Builder& net = *value.net;
  return net.add({"range", {net.list({0}), shape_of(value, Integers{axis}), net.list({1})}});
}

Value best_places(const Value& scores, const Value& k, int64_t axis) {
  return scores.net->add({"top_k", {stored_as(innermost(scores, axis), Kind::f32), k}});
}

Value nonzero_places(const Value& value) {
  require_supported(value.rank() > 0, "its input has no dimensions");
  return value.net->add_node({"nonzero", {plain(value)}, {}, {}, {}, {{0, 1}, {0}}})[0];
}

Rules detection_rules() {
  Rules rules{
      {"NonZero",
       {"", one([](const Call& call) {
          return transposed(nonzero_places(call[0]), {1, 0});
        }),
        Flow::none}},
      {"TopK", {"axis k largest sorted", top_k, Flow::first}},
  };
  for (const auto family : {deformable_rules, sampling_rules, suppression_rules}) rules.merge(family());
  return rules;
}

}  // namespace ws::convert
