#pragma once

#include <cstdint>

namespace ws::cpu {

// Sorts keys whose low 32 bits are already rising. Returns which of the two arrays holds the result.
const uint64_t* sort_ranks(uint64_t* keys, uint64_t* spare, int count);

}  // namespace ws::cpu
