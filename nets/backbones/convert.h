#pragma once

#include "runtime/model_file.h"

namespace ws {

// A checkpoint's tensor of any float type. NaN and infinity are refused.
std::vector<float> finite_floats(const std::string& name, const ConstView& view);

// An optimised backbone from a safetensors file of torchvision, timm or transformers. Every tensor but the
// classifier's must find its place, so that a look-alike (ResNet-101 as ResNet-50, SE-ResNet) is refused.
ModelFile convert_backbone(const std::string& path, const std::string& net);

}  // namespace ws
