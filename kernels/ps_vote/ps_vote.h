// R-FCN's head: the 1x1 convolution that makes its position-sensitive maps, pooling of the offset maps, deformable
// pooling of the score and box maps with those offsets, and the mean over the bins. Each pooling is
// RoiOp::deform_ps_pool, with the border rule of kernels/roi/roi.h; an image index outside the batch gives zeros. The
// maps are stored in the features' type and must be finite. Sums are fp32, and results repeat bit for bit.
//
// The convolution has one block of outputs for each bin, in row-major order:
//
//   [classes] scores, [4] box codes, and if deformable [classes + 1] dx, [classes + 1] dy
//
// Each class moves by its own offset, and the box by the last. So a bin's reads are contiguous across the classes.
//
// Two thirds of those outputs are offsets, and a bin reads just one block of them. The CPU therefore pools the features
// first and multiplies after, which is the same sum for a third of the time. To tensor cores the maps cost less.
#pragma once

#include <optional>

#include "kernels/conv/filter.h"
#include "kernels/roi/geometry.h"

namespace ws {

inline constexpr int kBoxCodes = 4;

struct VoteParams {
  static constexpr int kMaxSamples = 8;

  int classes = 1;  // With the background.
  bool deformable = false;
  int bins = 7, samples = 4;  // Along a side of the region, and of a bin.
  float spatial_scale = 1, offset_scale = 0.1f;

  WS_HOST_DEVICE int values() const { return classes + kBoxCodes; }
  WS_HOST_DEVICE int offset_sets() const { return deformable ? classes + 1 : 0; }
  WS_HOST_DEVICE int block_channels() const { return values() + 2 * offset_sets(); }
  WS_HOST_DEVICE int dx_channel(int value) const { return values() + lesser(value, classes); }
  WS_HOST_DEVICE int dy_channel(int value) const { return dx_channel(value) + offset_sets(); }
};

struct VoteFilter {
  VoteParams params;
  Filter maps;
  std::optional<Filter> pooled_offsets;  // With a group for each bin. The maps then leave the offsets out.
};

// `weight` is f32 [bins * bins * block_channels(), C, 1, 1] and `bias` f32 [as many], on the host.
VoteFilter pack_vote_filter(const Device& device, DType dtype, const VoteParams& params, const ConstView& weight,
                            const ConstView& bias);

struct VoteTensors {
  ConstView features;  // [N, H, W, C]
  ConstView rois;      // f32 [K, 5]
  View logits;         // f32 [K, classes]
  View codes;          // f32 [K, 4]
};

size_t ps_vote_scratch_bytes(const Device& device, const VoteFilter& filter, const Shape& features, int64_t rois);
void ps_vote(const Queue& queue, const VoteFilter& filter, const VoteTensors& io);

struct VoteProblem {
  VoteParams params;
  RoiProblem regions;          // Its planes are the whole maps.
  const void* pooled_offsets;  // CPU only: [K, bins, dx and dy, offset_sets()] in the maps' type.
  float *logits, *codes;

  WS_HOST_DEVICE void store_vote(int64_t roi, int value, float sum) const {
    float* target = value < params.classes ? logits + roi * params.classes + value
                                           : codes + roi * kBoxCodes + (value - params.classes);
    *target = sum / static_cast<float>(regions.bins());
  }
};

namespace cpu {
size_t ps_vote_scratch_bytes(const Device& device, const VoteProblem& problem);
void ps_vote(const Queue& queue, const VoteProblem& problem);
}  // namespace cpu

namespace cuda {
void ps_vote(const Queue& queue, const VoteProblem& problem);
}

}  // namespace ws
