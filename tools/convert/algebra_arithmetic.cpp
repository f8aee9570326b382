#include <algorithm>

#include "kernels/formula/elements.h"
#include "tools/convert/algebra.h"

namespace ws::convert {
namespace {

Attributes formula_attributes(const Formula& steps, Kind kind, bool integers) {
  Attributes attributes{{"steps", formula_text(steps)},
                        {"type", std::array{"model", "f32", "u8", "i64"}[static_cast<int>(kind)]}};
  if (integers) attributes["integers"] = int64_t{1};
  return attributes;
}

// Moves constants of one element out of the inputs, and into the steps.
void inline_numbers(Formula& steps, Values& inputs) {
  int rank = -1;
  for (const Value& input : inputs) rank = input.is_constant() ? rank : std::max(rank, input.rank());
  std::vector<Term> terms;
  Values kept;
  for (const Value& input : inputs) {
    if (input.is_constant() && input.rank() <= rank && input.stored.shape.count() == 1) {
      const double number = constant_number(input, "");
      if (input.is_float() || std::abs(number) < 0x1p53) {
        terms.push_back(Term::of(number));
        continue;
      }
    }
    const auto same = std::find_if(kept.begin(), kept.end(), [&](const Value& other) {
      return other.name == input.name && other.order == input.order;
    });
    terms.push_back(Term::input(static_cast<int>(same - kept.begin())));
    if (same == kept.end()) kept.push_back(input);
  }
  for (FormulaStep& step : steps) {
    for (Term& term : step.terms) term = term.kind == Term::Kind::input ? terms.at(term.index) : term;
  }
  inputs = std::move(kept);
}

// The largest input stays as it lies, and the others follow it. Returns the order of the result.
Order align(Values& inputs) {
  int rank = 0;
  for (const Value& input : inputs) rank = std::max(rank, input.rank());
  const auto weight = [](const Value& value) {
    return std::tuple(!value.is_constant(), value.stored.shape.count(), value.order == channels_last_order(4));
  };
  const Value& largest = *std::max_element(inputs.begin(), inputs.end(),
                                           [&](const Value& a, const Value& b) { return weight(a) < weight(b); });
  const auto extended = [rank](const Value& value) {
    Order order = plain_order(rank - value.rank());
    for (const int axis : value.order) order.push_back(axis + rank - value.rank());
    return order;
  };
  Order order = extended(largest);
  for (Value& input : inputs) {
    if (input.rank() > 0 && extended(input) != order) input = laid_out(with_rank(input, rank), order);
  }
  return order;
}

// Boxes are decoded in f32: f16 could not tell neighbouring pixels of a large image apart. What a convolution's
// epilogue can do, an activation or a number for each channel, loses no more than the convolution has.
Kind float_kind(const Formula& steps, const Values& inputs) {
  const Builder& net = *inputs[0].net;
  const auto is_known = [](const Value& value) { return value.known != Known::when_run; };
  if (std::all_of(inputs.begin(), inputs.end(), is_known)) return Kind::f32;
  if (net.feeds_product()) return Kind::model;
  if (steps.size() > 1) return Kind::f32;
  if (is_activation(steps[0].op)) return inputs[0].kind == Kind::model ? Kind::model : Kind::f32;
  int convolutions = 0;
  for (const Value& input : inputs) {
    const bool is_convolution = net.op_of(input).find("conv") != std::string::npos;
    const bool is_per_channel = input.is_constant() && input.stored.shape.count() == input.stored.shape.back();
    if (!is_convolution && !is_per_channel) return Kind::f32;
    convolutions += is_convolution;
  }
  return convolutions == 1 ? Kind::model : Kind::f32;
}

// A grid of coordinates, say, is quicker made on a GPU than sent there with every run.
bool is_large_and_planned(const Values& inputs) {
  constexpr int64_t kLarge = 4096;
  Shape shape;
  Known known = Known::always;
  for (const Value& input : inputs) {
    shape = broadcast_shape(shape, input.stored.shape);
    known = std::min(known, input.known);
  }
  return known == Known::when_planned && shape.count() > kLarge;
}

template <class Number>
std::vector<Number> constant_values(const Value& value, std::string_view what) {
  require(static_cast<bool>(value), "{} is missing", what);
  require_supported(value.is_constant(), "{} is not a constant", what);
  const Value ordered = plain(value);
  std::vector<Number> values(ordered.stored.shape.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = read_element<Number>(ordered.stored.values, ordered.stored.dtype, i);
  }
  return values;
}

}  // namespace

Value stored_as(const Value& value, Kind kind) {
  if (value.kind == kind) return value;
  const bool integers = !value.is_float() && kind > Kind::f32;
  return value.net->add(
      {"formula", {value}, formula_attributes(parse_formula("identity x0"), kind, integers), {}, kind});
}

Value formula(const std::string& steps, Values inputs, std::optional<Kind> kind) {
  bool integers = true;
  for (const Value& input : inputs) {
    require(static_cast<bool>(input), "an input is missing");
    require_supported(input.kind != Kind::u8, "it computes on uint8, expected a Cast first");
    integers &= !input.is_float();
  }
  Formula parsed = parse_formula(steps);
  inline_numbers(parsed, inputs);
  const Order order = align(inputs);
  if (!kind) kind = integers ? Kind::i64 : float_kind(parsed, inputs);
  Attributes attributes = formula_attributes(parsed, *kind, integers);
  if (is_large_and_planned(inputs)) attributes["large"] = int64_t{1};
  return inputs[0].net->add({"formula", inputs, attributes, {}, kind, {order}});
}

Value reduced(const Value& value, const std::string& mode, const Integers& axes) {
  require_supported(value.kind != Kind::u8, "it computes on uint8, expected a Cast first");
  std::vector<bool> chosen(value.rank() + 1);
  for (const int64_t axis : axes) chosen[value.stored_axis(axis)] = true;
  const bool widens = value.kind == Kind::model && !value.net->feeds_product();
  Value result = value;
  for (int first = 0, end = 0; first < value.rank(); first = end + 1) {
    for (end = first; chosen[end];) ++end;
    if (end == first) continue;
    result = value.net->add({"reduce",
                             {result},
                             {{"mode", mode}, {"axes", Integers{first, end}}, {"widen", int64_t{widens}}},
                             {},
                             widens ? Kind::f32 : value.kind});
  }
  return result;
}

Value softmax(const Value& value, int64_t axis, const std::string& form) {
  require(value.is_float(), "its input is not of floats");
  const bool widens = value.kind == Kind::model && !value.net->feeds_product();
  return value.net->add({"softmax",
                         {innermost(value, axis)},
                         {{"form", form}, {"widen", int64_t{widens}}},
                         {},
                         widens ? Kind::f32 : value.kind});
}

Integers constant_integers(const Value& value, std::string_view what) { return constant_values<int64_t>(value, what); }

std::vector<float> constant_floats(const Value& value, std::string_view what) {
  return constant_values<float>(value, what);
}

double constant_number(const Value& value, std::string_view what) {
  const std::vector<double> values = constant_values<double>(value, what);
  require(values.size() == 1, "{} has {} values, expected one", what, values.size());
  return values[0];
}

}  // namespace ws::convert
