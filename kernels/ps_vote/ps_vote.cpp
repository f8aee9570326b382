#include "kernels/ps_vote/ps_vote.h"

#include <algorithm>
#include <vector>

#include "kernels/conv/conv.h"
#include "kernels/core/carver.h"

namespace ws {
namespace {

constexpr int64_t kChannelMultiple = 16;  // Keeps the maps' pixels aligned.
constexpr int64_t kRoisAtOnce = 102;      // Their pooled features, 20 MB in the paper's network, stay in the cache.

// Outputs [first, first + count) of each bin's block. The maps are padded with zeros.
Filter pack_part(const Device& device, DType dtype, const VoteParams& params, const ConstView& weight,
                 const ConstView& bias, int first, int count, int groups) {
  const int64_t inputs = weight.shape[1], bins = int64_t{params.bins} * params.bins;
  const int64_t outputs = round_up(bins * count, first == 0 ? kChannelMultiple : 1);
  std::vector<float> rows(outputs * inputs), biases(outputs);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const int64_t start = bin * params.block_channels() + first;
    std::copy_n(weight.as<float>() + start * inputs, count * inputs, &rows[bin * count * inputs]);
    std::copy_n(bias.as<float>() + start, count, &biases[bin * count]);
  }
  return pack_filter(device, dtype, {.groups = groups}, {rows.data(), DType::f32, {outputs, inputs, 1, 1}},
                     {biases.data(), DType::f32, {outputs}});
}

RoiParams pooling_of(const VoteParams& params) {
  return {.op = RoiOp::deform_ps_pool,
          .height = params.bins,
          .width = params.bins,
          .spatial_scale = params.spatial_scale,
          .sampling_ratio = params.samples,
          .group_size = 1,
          .offset_scale = params.offset_scale};
}

struct Workspace {
  Workspace(Carver& carver, const VoteFilter& filter, const Shape& features, int64_t rois) {
    const DType dtype = filter.maps.dtype;
    const auto take = [&](int64_t count) {
      return carver.take<std::byte>(count * static_cast<int64_t>(size_of(dtype)));
    };
    const Shape shape = conv_shape(filter.maps, features);
    const MapSize map = map_size("features", shape);
    require(map.height > 0 && map.width > 0, "features is {}, expected some pixels", features);
    maps = {take(shape.count()), dtype, shape};
    if (filter.pooled_offsets) {
      pooled = take(std::min(rois, kRoisAtOnce) * filter.pooled_offsets->in_channels);
      offsets = take(rois * filter.pooled_offsets->out_channels);
    }
    problem = {filter.params,
               {.params = pooling_of(filter.params),
                .dtype = dtype,
                .map = map,
                .roi_count = static_cast<int>(rois),
                .planes = maps.data},
               offsets};
  }

  View maps;
  std::byte *pooled = nullptr, *offsets = nullptr;
  VoteProblem problem;
};

void find_offsets(const Queue& queue, const Filter& filter, const VoteTensors& io, const Workspace& work) {
  const RoiParams& pooling = work.problem.regions.params;
  for (int64_t first = 0; first < io.rois.shape[0]; first += kRoisAtOnce) {
    const int64_t count = std::min(kRoisAtOnce, io.rois.shape[0] - first);
    float rois[kRoisAtOnce][5];
    std::memcpy(rois, io.rois.as<float>() + 5 * first, count * sizeof(rois[0]));
    for (auto& roi : std::span(rois, count)) {  // roi_forward would refuse an image beyond the batch.
      if (roi[0] >= static_cast<float>(io.features.shape[0])) roi[0] = -1;
    }
    roi_forward(queue, pooling, {io.features, {rois, DType::f32, {count, 5}}},
                {work.pooled, filter.dtype, roi_shape(pooling, io.features.shape, count)});
    std::byte* offsets = work.offsets + first * filter.out_channels * size_of(filter.dtype);
    conv(queue, filter,
         {.input = {work.pooled, filter.dtype, {1, 1, count, filter.in_channels}},
          .output = {offsets, filter.dtype, {1, 1, count, filter.out_channels}}});
  }
}

}  // namespace

VoteFilter pack_vote_filter(const Device& device, DType dtype, const VoteParams& params, const ConstView& weight,
                            const ConstView& bias) {
  constexpr int kMaxBins = 64, kMaxClasses = 1 << 16;
  require(params.bins >= 1 && params.bins <= kMaxBins, "bins is {}, expected 1 to {}", params.bins, kMaxBins);
  require(params.samples >= 1 && params.samples <= VoteParams::kMaxSamples, "samples is {}, expected 1 to {}",
          params.samples, VoteParams::kMaxSamples);
  require(params.classes >= 1 && params.classes <= kMaxClasses, "classes is {}, expected 1 to {}", params.classes,
          kMaxClasses);
  const int bins = params.bins * params.bins, outputs = bins * params.block_channels();
  require_tensor("weight", weight, DType::f32, {outputs, std::max<int64_t>(weight.shape[1], 1), 1, 1});
  require_tensor("bias", bias, DType::f32, {outputs});
  if (device.is_cuda() || !params.deformable)
    return {params, pack_part(device, dtype, params, weight, bias, 0, params.block_channels(), 1)};
  return {params, pack_part(device, dtype, params, weight, bias, 0, params.values(), 1),
          pack_part(device, dtype, params, weight, bias, params.values(), 2 * params.offset_sets(), bins)};
}

size_t ps_vote_scratch_bytes(const Device& device, const VoteFilter& filter, const Shape& features, int64_t rois) {
  Carver carver;
  const Workspace work(carver, filter, features, rois);
  size_t bytes = conv_scratch_bytes(filter.maps, device);
  if (!device.is_cuda()) bytes = std::max(bytes, cpu::ps_vote_scratch_bytes(device, work.problem));
  if (filter.pooled_offsets) {
    bytes =
        std::max({bytes, conv_scratch_bytes(*filter.pooled_offsets, device),
                  roi_scratch_bytes(work.problem.regions.params, device, filter.maps.dtype, features, kRoisAtOnce)});
  }
  return carver.used_bytes() + bytes;
}

void ps_vote(const Queue& queue, const VoteFilter& filter, const VoteTensors& io) {
  const int64_t rois = io.rois.shape[0];
  require_tensor("rois", io.rois, DType::f32, {rois, 5});
  require_tensor("logits", io.logits, DType::f32, {rois, filter.params.classes});
  require_tensor("codes", io.codes, DType::f32, {rois, kBoxCodes});
  require_scratch(queue, ps_vote_scratch_bytes(queue.device, filter, io.features.shape, rois));
  if (rois == 0) return;
  Carver carver(queue.scratch);
  Workspace work(carver, filter, io.features.shape, rois);
  Queue rest = queue;
  rest.scratch = queue.scratch.subspan(carver.used_bytes());
  if (filter.pooled_offsets) find_offsets(rest, *filter.pooled_offsets, io, work);
  conv(rest, filter.maps, {.input = io.features, .output = work.maps});
  work.problem.regions.rois = io.rois.as<float>();
  work.problem.logits = io.logits.as<float>();
  work.problem.codes = io.codes.as<float>();
  (queue.is_cuda() ? cuda::ps_vote : cpu::ps_vote)(rest, work.problem);
}

}  // namespace ws
