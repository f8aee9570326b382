// The three networks of Deformable ConvNets (Dai and others, 2017), plain or deformable, on a ResNet whose last stage
// is dilated instead of strided. Each takes "image" [N, 3, height, width], of any size.
//
//   R-FCN and Faster R-CNN:  "rois" -> "logits", "codes" -> "boxes", "scores", "labels", "counts"
//   DeepLab:                 "logits", at a stride of 16 -> "labels"
#pragma once

#include "kernels/boxes/boxes.h"
#include "nets/backbones/backbones.h"

namespace ws {

enum class DeformableNet { rfcn, faster_rcnn, deeplab };

inline constexpr std::string_view kDeformableNets[] = {"rfcn", "faster-rcnn", "deeplab"};
inline constexpr int kDeformableStride = 16;

// Of the ResNet's last stage.
struct DilatedStage {
  int blocks = 3;
  int64_t width = 512;
  int64_t outputs = 2048;  // Of a bottleneck; 0 for basic blocks.
};

// The defaults are the paper's, for ResNet-101.
struct DeformableDesign {
  DeformableNet net = DeformableNet::rfcn;
  std::vector<std::string> classes;  // A detector's leave out the background.
  int64_t offset_groups = 4;         // 0 for the plain form. The paper's DeepLab has 1.
  ResNetShape trunk{{3, 4, 23}, true};
  DilatedStage last_stage;
  int64_t proposal_width = 512;
  int64_t reduced_width = 1024;  // Of the map that the head reads. The paper's Faster R-CNN has 256.
  int64_t hidden_width = 1024;   // Of Faster R-CNN's fully connected layers.
  int short_side = 600, long_side = 1000;
  std::vector<float> anchors{184, 96, 368, 192, 736, 384, 128, 128, 256, 256, 512, 512, 88, 176, 176, 352, 352, 704};
  ProposalParams proposals;
  DetectionParams detections;
};

std::optional<DeformableNet> deformable_net(std::string_view name);

// The weights have the names that tools/train gives them, without "trunk.". Not yet optimised.
ModelFile build_deformable(const DeformableDesign& design, const WeightSource& weights);

// An optimised model from a safetensors file of tools/train. Its tensors give the shape, and its metadata the rest.
ModelFile convert_deformable(const std::string& path, DeformableNet net);

}  // namespace ws
