// The operators that read or write at places that a tensor gives.
#include "tools/convert/call.h"

namespace ws::convert {
namespace {

Value gather_elements(const Call& call) {
  const int axis = call[0].axis(call.integer("axis", 0));
  const Value indices = laid_out(call[1], call[0].order);
  Integers shorter;
  for (int other = 0; other < indices.rank(); ++other) {
    if (other != axis && indices.shape()[other] != call[0].shape()[other]) shorter.push_back(other);
  }
  const Value data = shorter.empty() ? call[0]
                                     : sliced(call[0], shorter, call.net.list(Integers(shorter.size(), 0)),
                                              shape_of(indices, shorter));
  return taken_along(data, indices, axis);
}

// Both in f32 if their precisions differ.
std::pair<Value, Value> of_one_kind(const Value& data, const Value& updates) {
  require(data.is_float() == updates.is_float(), "the data and the updates differ in type");
  const Kind kind = data.is_float() && data.kind != updates.kind ? Kind::f32 : data.kind;
  return {stored_as(data, kind), stored_as(updates, kind)};
}

Value scatter_elements(const Call& call) {
  const auto [data, updates] = of_one_kind(call[0], call[2]);
  return call.net.add({"scatter",
                       {data, laid_out(call[1], data.order), laid_out(updates, data.order)},
                       {{"indexing", "elements"}, {"axis", int64_t{data.stored_axis(call.integer("axis", 0))}}}});
}

// The indexed axes as one, and the tuples of indices as places along that.
struct Flat {
  Value data, indices;
};

Flat flat_form(const Value& data, const Value& tuples) {
  const int64_t length = tuples.shape().back();
  require(tuples.rank() > 0 && length >= 1 && length <= data.rank(), "indices of {} do not suit data of {}",
          tuples.shape(), data.shape());
  const auto indexed = static_cast<int>(length);
  const Value sizes = shape_of(data, 0, indexed);
  const Value from_zero = formula("less x0 0; multiply_add t0 x1 x0", {tuples, sizes});
  Value places = element(from_zero, -1, 0);
  for (int axis = 1; axis < indexed; ++axis) {
    places = formula("multiply_add x0 x1 x2", {places, element(sizes, 0, axis), element(from_zero, -1, axis)});
  }
  const Value flat_sizes = concatenated({reduced(sizes, "product", {0}), shape_of(data, indexed)}, 0);
  return {reshaped(data, flat_sizes, true), places};
}

Value gather_nd(const Call& call) {
  const Flat flat = flat_form(call[0], call[1]);
  return gathered(flat.data, flat.indices, 0);
}

Value scatter_nd(const Call& call) {
  const auto [data, updates] = of_one_kind(call[0], call[2]);
  const Flat flat = flat_form(data, call[1]);
  const Value result = call.net.add({"scatter", {plain(flat.data), plain(flat.indices), plain(updates)}});
  return reshaped(result, shape_of(data), true);
}

}  // namespace

Rules indexing_rules() {
  return {
      {"Gather",
       {"axis", one([](const Call& call) { return gathered(call[0], call[1], call.integer("axis", 0)); }),
        Flow::first}},
      {"GatherElements", {"axis", one(gather_elements), Flow::first}},
      {"GatherND", {"batch_dims=0", one(gather_nd), Flow::first}},
      {"Scatter", {"axis", one(scatter_elements)}},
      {"ScatterElements", {"axis reduction=none", one(scatter_elements)}},
      {"ScatterND", {"reduction=none", one(scatter_nd)}},
  };
}

}  // namespace ws::convert
