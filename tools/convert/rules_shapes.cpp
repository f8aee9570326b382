// The operators that make constants, read sizes, and rearrange or cut tensors.
#include <algorithm>

#include "tools/convert/call.h"

namespace ws::convert {
namespace {

Value constant(const Call& call) {
  if (call.has("value_int")) return call.net.integers({}, {call.integer("value_int")});
  if (call.has("value_ints")) return call.net.list(call.integers("value_ints"));
  if (call.has("value_float")) return call.net.floats({}, {static_cast<float>(call.real("value_float"))});
  if (!call.has("value_floats")) return call.tensor("value");
  return call.net.floats({std::ssize(call.reals("value_floats"))}, call.reals("value_floats"));
}

Value constant_of_shape(const Call& call) {
  return expanded(call.has("value") ? reshaped(call.tensor("value"), Integers()) : call.net.floats({}, {0}), call[0]);
}

Value shape(const Call& call) {
  const int64_t rank = call[0].rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return shape_of(call[0], bound(call.integer("start", 0)), bound(call.integer("end", rank)));
}

Value transpose(const Call& call) {
  Integers reversed = axes_from(0, call[0].rank());
  std::reverse(reversed.begin(), reversed.end());
  return transposed(call[0], call.integers("perm", reversed));
}

Value flatten(const Call& call) {
  const int64_t axis = call.integer("axis", 1);
  return flattened(call[0], axis == call[0].rank() ? call[0].rank() : call[0].axis(axis));
}

Value squeeze(const Call& call) {
  if (const Value axes = call.list_or_input("axes", 1); axes && axes.shape().count() > 0) {
    return squeezed(call[0], constant_integers(axes, "axes"));
  }
  Integers ones;
  for (const int64_t axis : axes_from(0, call[0].rank())) {
    if (call[0].shape()[static_cast<int>(axis)] == 1) ones.push_back(axis);
  }
  const Value result = squeezed(call[0], ones);
  return guarded(result, formula("less 1 x0", {reduced(shape_of(result), "min", {0})}),
                 "a Squeeze without axes gives another rank at this size than at the one it was converted for");
}

Value slice(const Call& call) {
  const Value starts = call.list_or_input("starts", 1), axes = call.list_or_input("axes", 3);
  require(static_cast<bool>(starts), "it has no starts");
  const auto count = static_cast<int>(std::min<int64_t>(starts.shape().count(), 64));
  return sliced(call[0], axes ? constant_integers(axes, "axes") : axes_from(0, count), starts,
                call.list_or_input("ends", 2), call.optional(4));
}

Values split(const Call& call) {
  const int64_t axis = call.integer("axis", 0), parts = static_cast<int64_t>(call.output_count());
  require(call.integer("num_outputs", parts) == parts, "num_outputs is not its number of outputs");
  const Value whole = shape_of(call[0], Integers{axis});
  Value sizes = call.list_or_input("split", 1);
  const bool is_given = static_cast<bool>(sizes);
  if (!is_given)
    sizes =
        expanded(formula(fmt::format("add x0 {}; divide t0 {}", parts - 1, parts), {whole}), call.net.list({parts}));
  require(sizes.shape() == Shape{parts}, "it has {} sizes for {} outputs", sizes.shape(), parts);
  Value start = call.net.list({0});
  Values results;
  for (int64_t part = 0; part < parts; ++part) {
    const Value end = formula("add x0 x1", {start, picked(sizes, {part})});
    results.push_back(sliced(call[0], {axis}, start, end));
    start = end;
  }
  if (is_given) {
    results[0] =
        guarded(results[0], formula("equal x0 x1", {start, whole}), "its parts do not add up to the axis's size");
  }
  return results;
}

Value pad(const Call& call) {
  Value pads = call.list_or_input("pads", 1);
  require(static_cast<bool>(pads), "it has no pads");
  if (call.optional(3)) {
    const Integers axes = constant_integers(call[3], "axes");
    const int64_t count = std::ssize(axes), rank = call[0].rank();
    require(pads.shape() == Shape{2 * count}, "pads is {}, expected two amounts for each of its axes", pads.shape());
    Integers places(2 * rank, 2 * count);
    for (int64_t i = 0; i < count; ++i) {
      places[call[0].axis(axes[i])] = i;
      places[rank + call[0].axis(axes[i])] = count + i;
    }
    pads = picked(concatenated({pads, call.net.list({0})}, 0), places);
  }
  const Value fill = call.optional(2);
  return padded(call[0], pads, call.text("mode", "constant"),
                fill && fill.shape().count() > 0 ? constant_number(fill, "constant_value") : call.real("value", 0));
}

// Splits the axes of a map by `sizes`, reorders them, and joins them into `joined`.
Value regrouped(const Value& map, const Value& sizes, const Integers& axes, const Value& joined) {
  return reshaped(transposed(reshaped(map, sizes), axes), joined);
}

// The map's sizes, with the channels multiplied and the sides divided by the block, or the other way round.
Value sizes_with_blocks(const Call& call, bool to_depth) {
  const int64_t block = call.integer("blocksize");
  require(call[0].rank() == 4 && block > 0 && block < 1 << 15, "it moves blocks of {} in {}", block, call[0].shape());
  const Value channels = call.net.list({1, block * block, 1, 1}), sides = call.net.list({1, 1, block, block});
  return formula("multiply x0 x1; divide t0 x2",
                 {shape_of(call[0]), to_depth ? channels : sides, to_depth ? sides : channels});
}

// `places` picks from the map's batch, the fewer channels, the smaller sides, and the block.
Value block_sizes(const Call& call, const Value& deep, const Value& wide, const Integers& places) {
  const Value block = call.net.list({call.integer("blocksize")});
  return picked(concatenated({sliced(wide, 0, 0, 2), sliced(deep, 0, 2, 4), block}, 0), places);
}

Value depth_to_space(const Call& call) {
  const Value wide = sizes_with_blocks(call, false), deep = shape_of(call[0]);
  if (call.text("mode", "DCR") == "DCR") {
    return regrouped(call[0], block_sizes(call, deep, wide, {0, 4, 4, 1, 2, 3}), {0, 3, 4, 1, 5, 2}, wide);
  }
  return regrouped(call[0], block_sizes(call, deep, wide, {0, 1, 4, 4, 2, 3}), {0, 1, 4, 2, 5, 3}, wide);
}

Value space_to_depth(const Call& call) {
  const Value deep = sizes_with_blocks(call, true);
  return regrouped(call[0], block_sizes(call, deep, shape_of(call[0]), {0, 1, 2, 4, 3, 4}), {0, 3, 5, 1, 2, 4}, deep);
}

}  // namespace

Rules shape_rules() {
  return {
      {"Concat", {"axis", one([](const Call& call) { return concatenated(call.inputs(), call.integer("axis")); })}},
      {"Constant", {"value value_int value_ints value_float value_floats", one(constant)}},
      {"ConstantOfShape", {"value", one(constant_of_shape), Flow::none}},
      {"DepthToSpace", {"blocksize mode=DCR|CRD", one(depth_to_space)}},
      {"Expand", {"", one([](const Call& call) { return expanded(call[0], call[1]); }), Flow::first}},
      {"Flatten", {"axis", one(flatten)}},
      {"Pad", {"pads value mode=constant|edge|reflect|wrap", one(pad), Flow::first}},
      {"Range",
       {"", one([](const Call& call) {
          return call.net.add({"range", call.inputs(), {}, {}, {}, {{0}}});
        }),
        Flow::none}},
      {"Reshape",
       {"allowzero",
        one([](const Call& call) { return reshaped(call[0], call[1], call.integer("allowzero", 0) != 0); }),
        Flow::first}},
      {"Shape", {"start end", one(shape), Flow::none}},
      {"Size",
       {"", one([](const Call& call) { return squeezed(reduced(shape_of(call[0]), "product", {0}), {0}); }),
        Flow::none}},
      {"Slice", {"starts ends axes", one(slice), Flow::first}},
      {"SpaceToDepth", {"blocksize", one(space_to_depth)}},
      {"Split", {"axis split num_outputs", split, Flow::first}},
      {"Squeeze", {"axes", one(squeeze)}},
      {"Tile",
       {"", one([](const Call& call) {
          return call.net.add({"tile", {call[0], in_stored_order(call[1], call[0])}});
        }),
        Flow::first}},
      {"Transpose", {"perm", one(transpose)}},
      {"Unsqueeze", {"axes", one([](const Call& call) {
                       return unsqueezed(call[0], constant_integers(call.list_or_input("axes", 1), "axes"));
                     })}},
  };
}

}  // namespace ws::convert
