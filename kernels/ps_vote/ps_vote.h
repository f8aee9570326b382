// R-FCN's head in one pass: position-sensitive pooling of the offsets, deformable pooling of the class and box maps
// with them, and the mean over the bins. Each pooling is RoiOp::deform_ps_pool, with the border rule of
// kernels/roi/roi.h; an image index outside the batch gives zeros. The maps must be finite. Sums are fp32, and results
// repeat bit for bit.
//
// A pixel has one block of channels for each bin, in row-major order, and perhaps padding after the last:
//
//   [classes] scores, [4] box codes, and if deformable [classes + 1] dx, [classes + 1] dy
//
// Each class moves by its own offset, and the box by the last. So a bin's reads are contiguous across the classes.
#pragma once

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

struct VoteTensors {
  ConstView maps;  // [N, H, W, at least bins * bins * block_channels()]
  ConstView rois;  // f32 [K, 5]
  View logits;     // f32 [K, classes]
  View codes;      // f32 [K, 4]
};

size_t ps_vote_scratch_bytes(const Device& device, const VoteParams& params, const Shape& maps, int64_t rois);
void ps_vote(const Queue& queue, const VoteParams& params, const VoteTensors& io);

struct VoteProblem {
  VoteParams params;
  RoiProblem regions;  // Its planes are the whole maps.
  float *logits, *codes;

  WS_HOST_DEVICE int64_t block_start(const RoiFrame& frame, int bin) const {
    return frame.image * regions.plane_elements() + int64_t{bin} * params.block_channels();
  }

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
