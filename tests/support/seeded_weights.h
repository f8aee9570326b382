#pragma once

#include <cmath>

#include "nets/backbones/builder.h"
#include "tests/support/tensors.h"

namespace ws::testing {

// Weights that keep a deep network's activations near 1, the same for a name every time.
inline std::vector<float> seeded_weights(const std::string& name, const Shape& shape) {
  uint32_t seed = 0;
  for (const char c : name) seed = seed * 31 + c;
  const double depth = shape.rank() == 4 ? static_cast<double>(shape[1] * shape[2] * shape[3]) : 0;
  std::vector<float> values = random_tensor(shape, seed, DType::f32, depth > 0 ? std::sqrt(2 / depth) : 0.1).floats();
  for (float& value : values) {
    if (name.ends_with("running_var")) value = std::exp(value);
    if (name.ends_with("weight") && depth == 0) value += 0.6f;
  }
  return values;
}

}  // namespace ws::testing
