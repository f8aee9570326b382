#include "kernels/ps_vote/ps_vote.h"

namespace ws {
namespace {

// The problem's sizes, without its data.
VoteProblem measure(const VoteParams& params, const Shape& maps, int64_t rois) {
  constexpr int kMaxBins = 64, kMaxClasses = 1 << 16;
  require(params.bins >= 1 && params.bins <= kMaxBins, "bins is {}, expected 1 to {}", params.bins, kMaxBins);
  require(params.samples >= 1 && params.samples <= VoteParams::kMaxSamples, "samples is {}, expected 1 to {}",
          params.samples, VoteParams::kMaxSamples);
  require(params.classes >= 1 && params.classes <= kMaxClasses, "classes is {}, expected 1 to {}", params.classes,
          kMaxClasses);
  const MapSize map = map_size("maps", maps);
  const int channels = params.bins * params.bins * params.block_channels();
  require(map.channels >= channels && map.height > 0 && map.width > 0,
          "maps is {}, expected some pixels of at least {} channels", maps, channels);
  const RoiParams pooling{.op = RoiOp::deform_ps_pool,
                          .height = params.bins,
                          .width = params.bins,
                          .spatial_scale = params.spatial_scale,
                          .sampling_ratio = params.samples,
                          .offset_scale = params.offset_scale};
  return {params, {.params = pooling, .map = map, .roi_count = static_cast<int>(rois)}};
}

}  // namespace

size_t ps_vote_scratch_bytes(const Device& device, const VoteParams& params, const Shape& maps, int64_t rois) {
  const VoteProblem problem = measure(params, maps, rois);
  return device.is_cuda() ? 0 : cpu::ps_vote_scratch_bytes(device, problem);
}

void ps_vote(const Queue& queue, const VoteParams& params, const VoteTensors& io) {
  const int64_t rois = io.rois.shape[0];
  require_floats("maps", io.maps);
  require_tensor("rois", io.rois, DType::f32, {rois, 5});
  require_scratch(queue, ps_vote_scratch_bytes(queue.device, params, io.maps.shape, rois));
  require_tensor("logits", io.logits, DType::f32, {rois, params.classes});
  require_tensor("codes", io.codes, DType::f32, {rois, kBoxCodes});
  if (rois == 0) return;
  VoteProblem problem = measure(params, io.maps.shape, rois);
  problem.regions.dtype = io.maps.dtype;
  problem.regions.planes = io.maps.data;
  problem.regions.rois = io.rois.as<float>();
  problem.logits = io.logits.as<float>();
  problem.codes = io.codes.as<float>();
  (queue.is_cuda() ? cuda::ps_vote : cpu::ps_vote)(queue, problem);
}

}  // namespace ws
