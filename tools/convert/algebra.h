// Operations on values, in the source's axes. The rules for ONNX's operators are written in these.
#pragma once

#include "tools/convert/builder.h"

namespace ws::convert {

inline constexpr int64_t kToEnd = INT64_MAX;

// ---- Layout and type ----

// The same tensor, lying in this order.
Value laid_out(const Value& value, const Order& order);
inline Value plain(const Value& value) { return laid_out(value, plain_order(value.rank())); }
inline Value channels_last(const Value& value) { return laid_out(value, channels_last_order(value.rank())); }
// With that axis last in memory, and the others left as they are.
Value innermost(const Value& value, int64_t axis);
Value stored_as(const Value& value, Kind kind);
// Rank 4, channels last, in the model's precision: what a convolution reads.
Value feature_map(const Value& value);

// ---- Arithmetic ----

// `steps` as kernels/formula/formula.h writes them. It computes in integers if all the inputs are. A result in floats
// is f32 unless it goes on to a product, or a convolution could make it.
Value formula(const std::string& steps, Values inputs, std::optional<Kind> kind = {});
// `mode` as the reduce layer names it. The axes stay, with a size of 1.
Value reduced(const Value& value, const std::string& mode, const Integers& axes);
Value softmax(const Value& value, int64_t axis, const std::string& form = "probabilities");

// ---- Shapes and parts ----

// The axes [first, end).
Integers axes_from(int first, int end);
Value shape_of(const Value& value, const Integers& axes);
Value shape_of(const Value& value, int first = 0, int end = Shape::kMaxRank);
// Axis i of the result is axis axes[i] of the value.
Value transposed(Value value, const Integers& axes);
// `axes` are those of the result.
Value unsqueezed(const Value& value, const Integers& axes);
Value squeezed(const Value& value, const Integers& axes);
// With new axes in front.
Value with_rank(const Value& value, int rank);
// As ONNX's Reshape: -1 is what is left over, and 0 keeps a size unless `allow_zero`.
Value reshaped(const Value& value, const Value& sizes, bool allow_zero = false);
inline Value reshaped(const Value& value, const Integers& sizes) { return reshaped(value, value.net->list(sizes)); }
// To two axes, split before this one.
Value flattened(const Value& value, int axis);
Value sliced(const Value& value, const Integers& axes, const Value& starts, const Value& ends, const Value& steps = {});
Value sliced(const Value& value, int64_t axis, int64_t start, int64_t end);
// Without that axis.
Value element(const Value& value, int64_t axis, int64_t index);
Value concatenated(Values parts, int64_t axis);
Value gathered(const Value& value, const Value& indices, int64_t axis);
inline Value picked(const Value& list, const Integers& places) { return gathered(list, list.net->list(places), 0); }
// As ONNX's GatherElements, with indices of the value's shape but for that axis.
Value taken_along(const Value& value, const Value& indices, int64_t axis);
// A list with an entry for each axis of `value`, in the order in which those lie.
Value in_stored_order(const Value& list, const Value& value);
Value expanded(const Value& value, const Value& sizes);
// `pads` has the amounts before each axis, and then those after.
Value padded(const Value& value, const Value& pads, const std::string& mode = "constant", double fill = 0);
// The value, at sizes for which the known `condition` holds. Others are refused when the model runs.
Value guarded(const Value& value, const Value& condition, const std::string& reason);

// ---- Constants ----

// `what` names the value in the refusal if it is not a constant.
Integers constant_integers(const Value& value, std::string_view what);
std::vector<float> constant_floats(const Value& value, std::string_view what);
double constant_number(const Value& value, std::string_view what);

}  // namespace ws::convert
