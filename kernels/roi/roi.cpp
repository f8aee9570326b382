#include "kernels/roi/roi.h"

#include <cmath>

#include "kernels/layout/layout.h"
#include "kernels/roi/problem.h"

namespace ws {
namespace {

constexpr int kMaxSide = 1 << 14;  // Of a result and of a cell grid, so that the product of two fits an int.
constexpr int kMaxSamplingRatio = 1 << 10;

bool is_deformable(RoiOp op) { return op == RoiOp::deform_pool || op == RoiOp::deform_ps_pool; }

Shape as_channels_last(const Shape& shape, Layout layout) {
  return layout == Layout::channels_first ? channels_last_shape(shape) : shape;
}

void require_side(std::string_view name, int64_t size, int least = 1) {
  require(size >= least && size <= kMaxSide, "{} is {}, expected {} to {}", name, size, least, kMaxSide);
}

CellGrid groups_of(const RoiParams& params) {
  if (!is_ps_pool(params.op) && params.op != RoiOp::ps_align && params.op != RoiOp::deform_ps_pool) return {};
  return params.group_size > 0 ? CellGrid{params.group_size, params.group_size} : CellGrid{params.height, params.width};
}

// The problem's sizes, without its data.
RoiProblem measure(const RoiParams& params, DType dtype, const Shape& features, int64_t rois) {
  require_side("the result's height", params.height);
  require_side("the result's width", params.width);
  require_side("group_size", params.group_size, 0);
  require(params.sampling_ratio <= kMaxSamplingRatio, "sampling_ratio is {}, expected at most {}",
          params.sampling_ratio, kMaxSamplingRatio);
  require(std::isfinite(params.spatial_scale) && params.spatial_scale > 0,
          "spatial_scale is {}, expected a positive number", params.spatial_scale);
  require(std::isfinite(params.offset_scale), "offset_scale is {}, expected a finite number", params.offset_scale);
  require(is_float(dtype), "features is {}, expected f32, f16 or bf16", name_of(dtype));
  require(rois >= 0 && rois <= Shape::kMaxSize, "there are {} RoIs, expected 0 to {}", rois, Shape::kMaxSize);
  require(features.rank() == 4, "features is {}, expected 4 dimensions", features);
  RoiProblem problem{params, dtype, map_size("features", as_channels_last(features, params.feature_layout)),
                     static_cast<int>(rois), groups_of(params)};
  require(problem.map.channels % problem.groups.count() == 0,
          "features has {} channels, expected a multiple of the {} x {} groups of bins", problem.map.channels,
          problem.groups.down, problem.groups.across);
  problem.map.channels /= problem.groups.count();
  return problem;
}

Shape channels_last_result(const RoiProblem& problem) {
  return {problem.roi_count, problem.params.height, problem.params.width, problem.map.channels};
}

Shape result_shape(const RoiProblem& problem) {
  const Shape shape = channels_last_result(problem);
  return problem.params.result_layout == Layout::channels_first ? channels_first_shape(shape) : shape;
}

void attach_offsets(RoiProblem& problem, const ConstView& offsets) {
  require(is_deformable(problem.params.op), "offsets were given to an operator that is not deformable");
  const Shape shape = as_channels_last(offsets.shape, problem.params.offset_layout);
  require(shape.rank() == 4 && shape[0] == problem.roi_count && shape[3] > 0 && shape[3] % 2 == 0,
          "offsets is {}, expected 4 dimensions, {} RoIs and 2 channels a class", offsets.shape, problem.roi_count);
  require_tensor("offsets", offsets, DType::f32, offsets.shape);
  require_side("the offsets' height", shape[1]);
  require_side("the offsets' width", shape[2]);
  problem.parts = {static_cast<int>(shape[1]), static_cast<int>(shape[2])};
  problem.classes = static_cast<int>(shape[3] / 2);
  require(problem.map.channels % problem.classes == 0,
          "offsets has {} classes, expected a divisor of the result's {} channels", problem.classes,
          problem.map.channels);
  problem.offsets = offsets.as<float>();
}

bool is_given(const ConstView& view) { return view.data || view.shape.rank() > 0; }

RoiProblem checked_problem(const Queue& queue, const RoiParams& params, const RoiInputs& inputs) {
  const int columns = roi_columns(params.op);
  require(inputs.rois.shape.rank() == 2 && inputs.rois.shape[1] == columns, "rois is {}, expected [K, {}]: {}",
          inputs.rois.shape, columns, is_rotated(params.op) ? "image, cx, cy, w, h, angle" : "image, x1, y1, x2, y2");
  require_tensor("rois", inputs.rois, DType::f32, inputs.rois.shape);
  RoiProblem problem = measure(params, inputs.features.dtype, inputs.features.shape, inputs.rois.shape[0]);
  problem.rois = inputs.rois.as<float>();
  if (is_given(inputs.offsets)) attach_offsets(problem, inputs.offsets);
  for (int64_t roi = 0; roi < problem.roi_count && !queue.is_cuda(); ++roi) {
    const float image = problem.rois[roi * columns];
    require(!(image >= static_cast<float>(problem.map.batch)), "RoI {} is in image {}, but the batch has {}", roi,
            image, problem.map.batch);
  }
  return problem;
}

bool features_are_planes(const RoiProblem& problem) {
  return problem.params.feature_layout == Layout::channels_last && problem.groups.count() == 1;
}

Shape planes_shape(const RoiProblem& problem) {
  const MapSize& map = problem.map;
  return {map.batch, problem.groups.count(), map.height, map.width, map.channels};
}

// Sizes of the parts of the scratch, in their order. A part that the call does without is empty.
struct ScratchPlan {
  size_t back_end, planes, result, plane_gradient;

  size_t total() const { return back_end + planes + result + plane_gradient; }
};

ScratchPlan plan_scratch(const RoiProblem& problem, const Device& device, RoiPass pass) {
  const RoiParams& params = problem.params;
  const auto bytes_if = [](bool needed, const Shape& shape, DType dtype) {
    return needed ? round_up(ConstView{nullptr, dtype, shape}.bytes(), kScratchAlignment) : 0;
  };
  const bool backward = pass == RoiPass::backward, in_place = features_are_planes(problem);
  const bool takes_planes =
      backward ? is_max_pool(params.op) || is_deformable(params.op) : device.is_cuda() || !cpu::pools_in_bands(problem);
  const size_t on_gpu = backward && params.deterministic ? cuda::kScratchBytesPerRoi * problem.roi_count : 0;
  return {
      round_up(device.is_cuda() ? on_gpu : cpu::roi_scratch_bytes(problem, device.workers, pass), kScratchAlignment),
      bytes_if(takes_planes && !in_place, planes_shape(problem), problem.dtype),
      bytes_if(device.is_cuda() && params.result_layout == Layout::channels_first, channels_last_result(problem),
               problem.dtype),
      bytes_if(backward && !(in_place && problem.dtype == DType::f32), planes_shape(problem), DType::f32)};
}

// A part that the call does without has null data.
struct Staging {
  View planes, result, plane_gradient;
};

Staging carve_scratch(const Queue& queue, const RoiProblem& problem, RoiPass pass) {
  const ScratchPlan plan = plan_scratch(problem, queue.device, pass);
  require_scratch(queue, plan.total());
  size_t used = plan.back_end;
  const auto take = [&](size_t bytes) {
    return bytes > 0 ? &queue.scratch[std::exchange(used, used + bytes)] : nullptr;
  };
  return {{take(plan.planes), problem.dtype, planes_shape(problem)},
          {take(plan.result), problem.dtype, channels_last_result(problem)},
          {take(plan.plane_gradient), DType::f32, planes_shape(problem)}};
}

enum class Direction { to_planes, to_features };

// With channels split into (C', groups), features of either layout are one transposition away from planes.
void rearrange(const Queue& queue, const RoiProblem& problem, Direction direction, const ConstView& from,
               const View& to) {
  const int64_t image = problem.plane_elements() * problem.groups.count();
  int64_t rows =
      problem.params.feature_layout == Layout::channels_first ? problem.map.channels : problem.plane_elements();
  if (direction == Direction::to_features) rows = image / rows;
  if (rows == 1 || rows == image) return convert_type(queue, from, {to.data, to.dtype, from.shape});
  (queue.is_cuda() ? cuda::transpose : cpu::transpose)(
      queue, {from.dtype, to.dtype, from.data, to.data, queue.overflow, problem.map.batch, rows, image / rows});
}

const void* planes_of(const Queue& queue, const RoiProblem& problem, const ConstView& features, const View& planes) {
  require_floats("features", features);
  if (!planes.data) return features.data;
  rearrange(queue, problem, Direction::to_planes, features, planes);
  return planes.data;
}

void clear(const Queue& queue, std::initializer_list<View> views) {
  for (const View& view : views) zero(queue, view.data, view.data ? view.bytes() : 0);
}

}  // namespace

Shape roi_shape(const RoiParams& params, const Shape& features, int64_t rois) {
  return result_shape(measure(params, DType::f32, features, rois));
}

size_t roi_scratch_bytes(const RoiParams& params, const Device& device, DType dtype, const Shape& features,
                         int64_t rois) {
  return plan_scratch(measure(params, dtype, features, rois), device, RoiPass::forward).total();
}

size_t roi_backward_scratch_bytes(const RoiParams& params, const Device& device, DType dtype, const Shape& features,
                                  int64_t rois) {
  return plan_scratch(measure(params, dtype, features, rois), device, RoiPass::backward).total();
}

void roi_forward(const Queue& queue, const RoiParams& params, const RoiInputs& inputs, const View& result,
                 const View& widths) {
  RoiProblem problem = checked_problem(queue, params, inputs);
  require_tensor("result", result, problem.dtype, result_shape(problem));
  if (is_given(widths)) require_tensor("widths", widths, DType::i64, {problem.roi_count});
  require_overflow_flag(queue, problem.dtype);
  if (result.shape.count() == 0 || inputs.features.shape.count() == 0) return clear(queue, {result, widths});
  const Staging staging = carve_scratch(queue, problem, RoiPass::forward);
  problem.planes = planes_of(queue, problem, inputs.features, staging.planes);
  const RoiResults results{staging.result.data ? staging.result.data : result.data, widths.as<int64_t>()};
  (queue.is_cuda() ? cuda::roi_forward : cpu::roi_forward)(queue, problem, results);
  if (staging.result.data) to_channels_first(queue, staging.result, result);
}

void roi_backward(const Queue& queue, const RoiParams& params, const RoiInputs& inputs,
                  const ConstView& result_gradient, const RoiGradients& gradients) {
  if (is_max_align(params.op)) fail(ErrorCode::unsupported, "the max modes of RoIAlign have no backward pass");
  RoiProblem problem = checked_problem(queue, params, inputs);
  require_tensor("the result's gradient", result_gradient, problem.dtype, result_shape(problem));
  if (is_given(gradients.features)) {
    require_tensor("the features' gradient", gradients.features, problem.dtype, inputs.features.shape);
  }
  if (is_given(gradients.offsets)) {
    require(is_given(inputs.offsets), "the offsets' gradient was asked for, but there are no offsets");
    require_tensor("the offsets' gradient", gradients.offsets, DType::f32, inputs.offsets.shape);
  }
  require_overflow_flag(queue, problem.dtype);
  if (result_gradient.shape.count() == 0 || inputs.features.shape.count() == 0) {
    return clear(queue, {gradients.features, gradients.offsets});
  }

  const Staging staging = carve_scratch(queue, problem, RoiPass::backward);
  if (is_max_pool(params.op) || gradients.offsets.data) {
    problem.planes = planes_of(queue, problem, inputs.features, staging.planes);
  }
  if (staging.result.data) to_channels_last(queue, result_gradient, staging.result);
  const void* incoming = staging.result.data ? staging.result.data : result_gradient.data;
  if (gradients.offsets.data) {
    (queue.is_cuda() ? cuda::roi_offset_gradient : cpu::roi_offset_gradient)(queue, problem, incoming,
                                                                             gradients.offsets.as<float>());
  }
  if (!gradients.features.data) return;
  const View& sums = staging.plane_gradient.data ? staging.plane_gradient : gradients.features;
  (queue.is_cuda() ? cuda::roi_plane_gradient : cpu::roi_plane_gradient)(queue, problem, incoming, sums.as<float>());
  if (staging.plane_gradient.data) rearrange(queue, problem, Direction::to_features, sums, gradients.features);
}

}  // namespace ws
