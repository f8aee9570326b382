// A RoI operator with seeded data, as the reference and the library each take it. The benchmarks use it too.
#pragma once

#include <random>

#include "kernels/roi/problem.h"
#include "tests/reference/roi.h"
#include "tests/support/tensors.h"

namespace ws::testing {

inline constexpr const char* kRoiOpNames[] = {"align",         "align_max",      "align_max_corner",    "max_pool",
                                              "max_pool_mmcv", "ps_pool",        "ps_pool_torchvision", "ps_align",
                                              "deform_pool",   "deform_ps_pool", "align_rotated",       "rotate"};

inline std::string roi_op_name(RoiOp op) { return kRoiOpNames[static_cast<int>(op)]; }

inline reference::Roi roi_reference(const RoiParams& params, Tensor features, Tensor rois, Tensor offsets = {}) {
  return {roi_op_name(params.op), params.height,       params.width,      params.spatial_scale,
          params.sampling_ratio,  params.aligned,      params.group_size, params.offset_scale,
          params.clockwise,       std::move(features), std::move(rois),   std::move(offsets)};
}

// Sides are in feature pixels. Centres lie up to `overhang` pixels outside the map.
struct RoiSpread {
  double shortest, longest, overhang = 0;
};

inline Tensor random_rois(const RoiParams& params, const Shape& features, int64_t count, const RoiSpread& spread) {
  std::mt19937_64 engine(7);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(engine); };
  const auto place = [&](int axis) {
    return between(-spread.overhang, static_cast<double>(features[axis]) + spread.overhang) / params.spatial_scale;
  };
  const auto side = [&] { return between(spread.shortest, spread.longest) / params.spatial_scale; };
  std::vector<double> values;
  for (int64_t k = 0; k < count; ++k) {
    const double image = static_cast<double>(k % features[0]), y = place(1), x = place(2), h = side(), w = side();
    if (is_rotated(params.op)) {
      values.insert(values.end(), {image, x, y, w, h, between(-4, 4)});
    } else {
      values.insert(values.end(), {image, x - w / 2, y - h / 2, x + w / 2, y + h / 2});
    }
  }
  return rounded(Tensor({count, roi_columns(params.op)}, values), DType::f32);
}

// From channels last to `layout`.
inline Tensor laid_out(const Tensor& tensor, Layout layout) {
  if (layout == Layout::channels_last || tensor.shape.rank() == 0) return tensor;
  const Shape& shape = tensor.shape;
  return reference::tabulate({shape[0], shape[3], shape[1], shape[2]},
                             [&](int64_t n, int64_t c, int64_t y, int64_t x) { return tensor.at(n, y, x, c); });
}

// Takes channels-last tensors, and gives the library the layouts of `params`.
struct RoiCall {
  RoiCall(Rig& rig, const RoiParams& params, const reference::Roi& data, DType dtype = DType::f32)
      : rig(rig),
        params(params),
        inputs{rig.input(laid_out(data.features, params.feature_layout), dtype), rig.input(data.rois),
               rig.input(laid_out(data.offsets, params.offset_layout))},
        result(rig.output(dtype, roi_shape(params, inputs.features.shape, data.rois.shape[0]))),
        widths(rig.output(DType::i64, {data.rois.shape[0]})) {
    reserve(roi_scratch_bytes);
  }

  void prepare_backward(const Tensor& result_gradient) {
    incoming = rig.input(laid_out(result_gradient, params.result_layout), result.dtype);
    gradients.features = rig.output(result.dtype, inputs.features.shape);
    if (inputs.offsets.data) gradients.offsets = rig.output(DType::f32, inputs.offsets.shape);
    reserve(roi_backward_scratch_bytes);
  }

  void launch() const { roi_forward(rig.queue(), params, inputs, result, widths); }
  void launch_backward() const { roi_backward(rig.queue(), params, inputs, incoming, gradients); }

  Tensor forward() const {
    launch();
    return rig.read(result);
  }

  reference::Roi::Gradients backward(const Tensor& result_gradient) {
    prepare_backward(result_gradient);
    launch_backward();
    return {rig.read(gradients.features), gradients.offsets.data ? rig.read(gradients.offsets) : Tensor()};
  }

  void reserve(decltype(&roi_scratch_bytes) bytes) const {
    rig.reserve_scratch(bytes(params, rig.queue().device, result.dtype, inputs.features.shape, inputs.rois.shape[0]));
  }

  Rig& rig;
  RoiParams params;
  RoiInputs inputs;
  View result, widths, incoming;
  RoiGradients gradients;
};

}  // namespace ws::testing
