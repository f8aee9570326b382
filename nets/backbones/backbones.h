// ImageNet trunks without their classifiers: input "image", output "features".
#pragma once

#include "nets/backbones/builder.h"

namespace ws {

// torchvision's ResNet: a bottleneck strides in its 3x3 convolution.
struct ResNetShape {
  std::array<int, 4> blocks;
  bool bottleneck;
  int64_t width = 64;
};

// The last value is named `output`. The others: "stem", "maxpool" and each block's, such as "layer3.5".
NetBuilder::Map add_resnet(NetBuilder& net, const NetBuilder::Map& image, const ResNetShape& shape,
                           const std::string& output);
// Each stage's last value. It stops at a stage of no blocks.
std::vector<NetBuilder::Map> add_resnet_stages(NetBuilder& net, const NetBuilder::Map& image, const ResNetShape& shape,
                                               const std::string& output);
// `convs` with their batch norms, plus the input, which is projected if its shape differs.
NetBuilder::Map add_resnet_block(NetBuilder& net, const std::string& name, const NetBuilder::Map& input,
                                 std::span<const NetBuilder::ConvShape> convs, int64_t stride,
                                 const std::string& output);
// The others here: "conv1_1" to "conv5_3", each after its ReLU, and "pool1" to "pool4".
NetBuilder::Map add_vgg16(NetBuilder& net, const NetBuilder::Map& image, const std::string& output);

inline constexpr std::string_view kBackboneNames[] = {"resnet18", "resnet34", "resnet50", "resnet101", "vgg16"};
inline constexpr Preprocessing kImageNetPreprocessing{{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}, 64, 1024};

// Not yet optimised.
ModelFile build_backbone(const std::string& name, const WeightSource& weights);

}  // namespace ws
