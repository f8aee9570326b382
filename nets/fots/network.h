// FOTS (Liu and others, 2018) as one graph in two parts, which share no value:
//
//   image [1, 3, height, width]                      ->  features and geometry, at a stride of 4
//   strip [1, channels, columns, 8], lengths, starts ->  logits [1, 1 + alphabet, columns, 1]
//
// The sides are multiples of 32. kernels/word_boxes and kernels/word_strip lead from the first part to the second.
// The model's labels are its alphabet; class 0 is the blank.
#pragma once

#include "nets/backbones/backbones.h"

namespace ws {

inline constexpr std::string_view kFotsNet = "fots";
inline constexpr int kFotsSideMultiple = 32;

struct FotsShape {
  ResNetShape trunk;
  std::vector<int64_t> merge_widths;  // From coarse to fine: one fewer than the trunk has stages.
  int64_t shared_width;
  std::array<int64_t, 6> reader_widths;
  int64_t hidden;
};

// The weights have the names that tools/train gives them, without "trunk.". Not yet optimised.
ModelFile build_fots(const FotsShape& shape, std::string_view alphabet, const WeightSource& weights);

// An optimised model from a safetensors file of tools/train. Its tensors give the shape, and its metadata the alphabet.
ModelFile convert_fots(const std::string& path);

// These refuse any other kind of model.
const std::vector<std::string>& fots_alphabet(const ModelFile& model);
Graph detector_graph(const ModelFile& model);
Graph reader_graph(const ModelFile& model);

}  // namespace ws
