// Values that are worked out on the host when a size is planned: shape arithmetic, above all.
#pragma once

#include "runtime/layer.h"

namespace ws {

using HostBytes = std::shared_ptr<const void>;

inline constexpr int64_t kMaxHostValues = int64_t{1} << 28;

// Runs a layer whose placement allows it, and points `output.values` at the result.
HostBytes evaluate_on_host(const Layer& layer, std::span<const TensorType> inputs, TensorType& output);

// The values of a planning input, which must be i64, and of at most one dimension.
std::span<const int64_t> known_integers(std::string_view name, const TensorType& input);

// Views that run_all gets, as the types that planning saw.
std::vector<TensorType> types_of(std::span<const View> views);

}  // namespace ws
