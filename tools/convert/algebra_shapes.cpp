#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/copy/copy.h"
#include "tools/convert/algebra.h"

namespace ws::convert {
namespace {

Integers widened(const Order& order) { return {order.begin(), order.end()}; }

// Sorted, from 0, and each once.
Order distinct_axes(const Integers& axes, int rank) {
  Order sorted;
  for (const int64_t axis : axes) sorted.push_back(axis_among(axis, rank));
  std::sort(sorted.begin(), sorted.end());
  require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(), "the axes {} name one twice", axes);
  return sorted;
}

// Whether the value's elements are where a tensor of this shape and order would have them.
bool lies_as(const Value& value, const Shape& shape, const Order& order) {
  Integers sizes;
  for (const int axis : order) sizes.push_back(shape[axis]);
  const auto loops =
      reshaping_loops(in_source_order(value.stored.shape, value.order), in_source_order(Shape(sizes), order));
  return loops && loops->keeps_order();
}

// An order in which the reshaped value needs no copy, if there is one.
std::optional<Order> free_order(const Value& value, const Shape& shape) {
  if (shape.rank() == 4 && lies_as(value, shape, channels_last_order(4))) return channels_last_order(4);
  Order order = plain_order(shape.rank());
  do {
    if (lies_as(value, shape, order)) return order;
  } while (std::next_permutation(order.begin(), order.end()));
  return {};
}

}  // namespace

Value laid_out(const Value& value, const Order& order) {
  require(static_cast<bool>(value), "an input is missing");
  require(std::ssize(order) == value.rank(), "a tensor is {}, expected {} dimensions", value.shape(), order.size());
  if (value.order == order) return value;
  Integers axes;
  for (const int axis : order) axes.push_back(value.stored_axis(axis));
  const int64_t in_place = lies_as(value, value.shape(), order);
  return value.net->add({"permute", {value}, {{"axes", axes}, {"in_place", in_place}}, {}, {}, {order}});
}

Value innermost(const Value& value, int64_t axis) {
  Order order = value.order;
  std::erase(order, value.axis(axis));
  order.push_back(value.axis(axis));
  return laid_out(value, order);
}

Value feature_map(const Value& value) {
  require_supported(value.rank() == 4 && value.is_float(), "its input is {} {}, expected floats in 4 dimensions",
                    name_of(value.stored.dtype), value.shape());
  return stored_as(channels_last(value), Kind::model);
}

Integers axes_from(int first, int end) {
  const Order all = plain_order(end);
  return {all.begin() + std::min(first, end), all.end()};
}

Value shape_of(const Value& value, const Integers& axes) {
  Integers stored;
  for (const int64_t axis : axes) stored.push_back(value.stored_axis(axis));
  return value.net->add({"shape", {value}, {{"axes", stored}}, {}, {}, {{0}}});
}

Value shape_of(const Value& value, int first, int end) {
  return shape_of(value, axes_from(first, std::min(end, value.rank())));
}

Value transposed(Value value, const Integers& axes) {
  require(distinct_axes(axes, value.rank()) == plain_order(value.rank()), "{} is not an order of {} axes", axes,
          value.rank());
  Order order = value.order;
  for (int axis = 0; axis < value.rank(); ++axis) order[value.stored_axis(axes[axis])] = axis;
  value.order = order;
  return value;
}

Value unsqueezed(const Value& value, const Integers& axes) {
  if (axes.empty()) return value;
  const int rank = static_cast<int>(plain_order(value.rank() + static_cast<int>(axes.size())).size());
  Order order = value.order;
  Integers sources = axes_from(0, value.rank());
  for (const int added : distinct_axes(axes, rank)) {
    for (int& axis : order) axis += axis >= added;
    // In front of the axis that follows it, or else behind the one before.
    auto place = std::find(order.begin(), order.end(), added + 1);
    if (added == 0) place = order.begin();
    if (added > 0 && place == order.end()) place = std::find(order.begin(), order.end(), added - 1) + 1;
    sources.insert(sources.begin() + (place - order.begin()), -1);
    order.insert(place, added);
  }
  return value.net->add({"permute", {value}, {{"axes", sources}}, {}, {}, {order}});
}

Value squeezed(const Value& value, const Integers& axes) {
  if (axes.empty()) return value;
  const Order dropped = distinct_axes(axes, value.rank());
  Order order;
  Integers sources;
  for (int stored = 0; stored < value.rank(); ++stored) {
    const int axis = value.order[stored];
    if (std::binary_search(dropped.begin(), dropped.end(), axis)) continue;
    sources.push_back(stored);
    order.push_back(axis - static_cast<int>(std::lower_bound(dropped.begin(), dropped.end(), axis) - dropped.begin()));
  }
  return value.net->add({"permute", {value}, {{"axes", sources}}, {}, {}, {order}});
}

Value with_rank(const Value& value, int rank) {
  return unsqueezed(value, axes_from(0, std::max(rank - value.rank(), 0)));
}

Value reshaped(const Value& value, const Value& sizes, bool allow_zero) {
  const auto in_order = [&](const Order& order, bool in_place) {
    Attributes attributes{
        {"order", widened(value.order)}, {"new_order", widened(order)}, {"in_place", int64_t{in_place}}};
    if (allow_zero) attributes["allow_zero"] = int64_t{1};
    return value.net->add({"reshape", {value, sizes}, attributes, {}, {}, {order}});
  };
  Value result = in_order(plain_order(static_cast<int>(std::min<int64_t>(sizes.stored.shape.count(), 64))), false);
  if (value.known != Known::when_run) return result;
  if (const auto order = free_order(value, result.shape())) return in_order(*order, true);
  return result.rank() == 4 && value.net->feeds_product() ? in_order(channels_last_order(4), false) : result;
}

Value flattened(const Value& value, int axis) {
  const auto product = [&](int first, int end) { return reduced(shape_of(value, first, end), "product", {0}); };
  return reshaped(value, concatenated({product(0, axis), product(axis, value.rank())}, 0), true);
}

Value sliced(const Value& value, const Integers& axes, const Value& starts, const Value& ends, const Value& steps) {
  distinct_axes(axes, value.rank());
  Integers stored;
  for (const int64_t axis : axes) stored.push_back(value.stored_axis(axis));
  return value.net->add(
      {"slice", {value, starts, ends, steps ? steps : value.net->list(Integers(axes.size(), 1))}, {{"axes", stored}}});
}

Value sliced(const Value& value, int64_t axis, int64_t start, int64_t end) {
  return sliced(value, {axis}, value.net->list({start}), value.net->list({end}));
}

Value element(const Value& value, int64_t axis, int64_t index) {
  return squeezed(sliced(value, axis, index, index == -1 || index == kToEnd ? kToEnd : index + 1), {axis});
}

Value concatenated(Values parts, int64_t axis) {
  require(!parts.empty(), "it has no inputs");
  if (parts.size() == 1) return parts[0];
  const Value largest = *std::max_element(parts.begin(), parts.end(), [](const Value& a, const Value& b) {
    return std::pair(!a.is_constant(), a.stored.shape.count()) < std::pair(!b.is_constant(), b.stored.shape.count());
  });
  const auto any_of_kind = [&](Kind kind) {
    return std::any_of(parts.begin(), parts.end(), [&](const Value& part) { return part.kind == kind; });
  };
  Kind kind = largest.kind;
  if (any_of_kind(Kind::model) && any_of_kind(Kind::f32)) kind = largest.net->feeds_product() ? Kind::model : Kind::f32;
  for (Value& part : parts) {
    require(part.is_float() == largest.is_float(), "it joins floats and integers");
    part = stored_as(laid_out(part, largest.order), kind);
  }
  return largest.net->add({"concat", parts, {{"axis", int64_t{largest.stored_axis(axis)}}}});
}

Value gathered(const Value& value, const Value& indices, int64_t axis) {
  require(indices.kind == Kind::i64, "its indices are not integers");
  // One index is a slice, which has a faster kernel.
  if (indices.is_constant() && indices.rank() == 0 && value.known == Known::when_run) {
    return element(value, axis, constant_integers(indices, "")[0]);
  }
  const int indexed = value.axis(axis);
  Order order;
  for (const int old : value.order) {
    if (old != indexed) order.push_back(old < indexed ? old : old + indices.rank() - 1);
    for (const int inner : old == indexed ? indices.order : Order()) order.push_back(indexed + inner);
  }
  return value.net->add({"gather", {value, indices}, {{"axis", int64_t{value.stored_axis(axis)}}}, {}, {}, {order}});
}

Value taken_along(const Value& value, const Value& indices, int64_t axis) {
  return value.net->add({"gather",
                         {value, laid_out(indices, value.order)},
                         {{"indexing", "elements"}, {"axis", int64_t{value.stored_axis(axis)}}}});
}

Value in_stored_order(const Value& list, const Value& value) {
  require(list.shape() == Shape{value.rank()}, "a list is {}, expected an entry for each axis of {}", list.shape(),
          value.shape());
  return value.order == plain_order(value.rank()) ? list : picked(list, widened(value.order));
}

Value expanded(const Value& value, const Value& sizes) {
  require(sizes.rank() == 1 && sizes.shape()[0] <= Shape::kMaxRank, "its sizes are {}, expected a list of at most {}",
          sizes.shape(), Shape::kMaxRank);
  const Value wide = with_rank(value, static_cast<int>(sizes.shape()[0]));
  const Value all_sizes = concatenated({value.net->list(Integers(wide.rank() - sizes.shape()[0], 1)), sizes}, 0);
  return value.net->add({"expand", {wide, in_stored_order(all_sizes, wide)}});
}

Value padded(const Value& value, const Value& pads, const std::string& mode, double fill) {
  require(pads.shape() == Shape{int64_t{2} * value.rank()}, "pads is {}, expected two amounts for each axis of {}",
          pads.shape(), value.shape());
  if (pads.is_constant() && constant_integers(pads, "") == Integers(pads.shape()[0], 0)) return value;
  Integers places = widened(value.order);
  for (const int axis : value.order) places.push_back(value.rank() + axis);
  return value.net->add({"pad", {value, picked(pads, places)}, {{"mode", mode}, {"value", fmt::to_string(fill)}}});
}

Value guarded(const Value& value, const Value& condition, const std::string& reason) {
  require(*static_cast<const int64_t*>(condition.stored.values) != 0, "{}", reason);
  if (condition.is_constant()) return value;
  return value.net->add({"expect", {value, reshaped(condition, {1})}, {{"reason", reason}}});
}

}  // namespace ws::convert
