#pragma once

#include "tests/support/seeded_weights.h"

namespace ws::testing {

// Seeded weights for nets/deformable, with which the scores differ and the boxes stay near their anchors. On ResNet-101
// the offsets average about three cells, and two bins.
inline std::vector<float> deformable_weights(const std::string& name, const Shape& shape) {
  std::vector<float> values = seeded_weights(name, shape.rank() == 2 ? Shape{shape[0], shape[1], 1, 1} : shape);
  float gain = 1;
  if (name.ends_with("bn1.weight") || name.ends_with("bn2.weight") || name.ends_with("downsample.1.weight"))
    gain = 1.6f;
  // A deep trunk's activations would otherwise grow out of f16.
  if (name.ends_with("bn3.weight") && !name.starts_with("layer4")) gain = 0.2f;
  if (name.ends_with("boxes.weight")) gain = 0.1f;
  if (name.ends_with("offset_weight")) gain = 0.5f;
  if (name.ends_with("offsets.weight")) gain = 0.25f;
  for (float& value : values) value *= gain;
  if (name == "head.scores.bias") values.assign(values.size(), 0);
  // Opposite neighbours cancel the features' mean, which would choose one class everywhere.
  for (size_t i = 1; name == "head.scores.weight" && i < values.size(); i += 2) values[i] = -values[i - 1];
  return values;
}

}  // namespace ws::testing
