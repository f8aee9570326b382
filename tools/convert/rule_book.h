// Which nodes we take, judged without their inputs.
#pragma once

#include "tools/convert/call.h"

namespace ws::convert {

inline constexpr int kFirstOpset = 7, kLastOpset = 27;

// Null if there is none.
const Rule* rule_for(const std::string& op);
// Why the node's operator, or each of its attributes, is refused.
std::vector<std::string> objections_to(const OnnxNode& node);

}  // namespace ws::convert
