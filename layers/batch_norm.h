#pragma once

#include <cmath>

#include "runtime/layer.h"

namespace ws {

// A batch_norm node as output = input * scale + shift.
struct ChannelAffine {
  std::vector<float> scale, shift;
};

inline ChannelAffine read_batch_norm(NodeReader& node) {
  const int64_t channels = node.weight("weight").shape.count();
  const auto values = [&](const char* role) {
    require_tensor(role, node.weight(role), DType::f32, {channels});
    return node.weight(role).as<float>();
  };
  const float *weight = values("weight"), *bias = values("bias"), *mean = values("mean"),
              *variance = values("variance");
  const double epsilon = node.real("epsilon", 1e-5);
  ChannelAffine affine;
  for (int64_t c = 0; c < channels; ++c) {
    require(variance[c] + epsilon > 0, "a variance is {}, expected at least 0", variance[c]);
    const double scale = weight[c] / std::sqrt(variance[c] + epsilon);
    affine.scale.push_back(static_cast<float>(scale));
    affine.shift.push_back(static_cast<float>(bias[c] - mean[c] * scale));
  }
  return affine;
}

}  // namespace ws
