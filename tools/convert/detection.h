// What the rules for detectors' operators share. Many of those come from outside ONNX's own domain.
#pragma once

#include "tools/convert/call.h"

namespace ws::convert {

Rules deformable_rules();
Rules sampling_rules();
Rules suppression_rules();

// TensorRT finds a plugin by its name alone, so exporters put it in several domains.
void add_plugin(Rules& rules, const std::string& name, Rule rule);
// Exporters write a lone integer and a list of them for the same attribute, depending on what the model was given.
Integers integer_or_list(const Call& call, const std::string& name, const Integers& fallback);
// For an operator that has no schema to bound its inputs.
void require_at_most_inputs(const Call& call, size_t count);
// In f32 and in the source's order, as the kernels take coordinates and scores. `what` names it in a refusal.
Value plain_f32(const Value& value, std::string_view what, int rank);
// 0 up to the size of that axis.
Value places_along(const Value& value, int64_t axis);
// The places of the `k` highest along an axis, best first. Ties go to the lower place.
Value best_places(const Value& scores, const Value& k, int64_t axis);
// A row of coordinates for each element that is not zero. How many there are depends on the data.
Value nonzero_places(const Value& value);

}  // namespace ws::convert
