// What the tests of the RoI operators share.
#pragma once

#include "tests/support/roi_call.h"
#include "tests/support/testing.h"

namespace ws::testing {

template <class Body>
void for_each_roi_op(const Body& body) {
  for (size_t index = 0; index < std::size(kRoiOpNames); ++index) {
    INFO(std::string(kRoiOpNames[index]));
    body(static_cast<RoiOp>(index));
  }
}

// Runs body(params) with both of a GPU's ways to sum a gradient, if the operator has one.
template <class Body>
void for_each_backward_mode(RoiParams params, const Body& body) {
  if (is_max_align(params.op)) return;
  for (const bool deterministic : {false, true}) {
    INFO("deterministic ", deterministic);
    params.deterministic = deterministic;
    if (!deterministic || test_device().is_cuda()) body(params);
  }
}

struct RoiCase {
  RoiParams params;
  Shape planes;  // [N, H, W, the result's channels]
  int64_t rois;
  RoiSpread spread;
  Shape parts{2, 2, 1};  // Down, across and classes, for the deformable operators.
};

inline reference::Roi seeded_roi(const RoiCase& example, DType dtype = DType::f32) {
  const Shape& planes = example.planes;
  reference::Roi data =
      roi_reference(example.params, {}, random_rois(example.params, planes, example.rois, example.spread));
  data.features =
      random_tensor({planes[0], planes[1], planes[2], planes[3] * data.groups(0) * data.groups(1)}, 1, dtype);
  if (data.op.starts_with("deform")) {
    data.offsets = random_tensor({example.rois, example.parts[0], example.parts[1], 2 * example.parts[2]}, 2);
  }
  return data;
}

inline Tensor pooled(const RoiParams& params, const Tensor& features, const Tensor& rois, const Tensor& offsets = {}) {
  Rig rig(test_device());
  return RoiCall(rig, params, roi_reference(params, features, rois, offsets)).forward();
}

inline Tensor one_roi(std::vector<double> values) {
  const Shape shape{1, std::ssize(values)};
  return {shape, std::move(values)};
}

// 1, 2, 3, ... in row-major order.
inline Tensor counting(const Shape& shape) {
  Tensor tensor(shape);
  for (int64_t i = 0; i < shape.count(); ++i) tensor[i] = static_cast<double>(i + 1);
  return tensor;
}

inline bool all_zero(const Tensor& tensor) { return tensor.values == std::vector<double>(tensor.values.size()); }

}  // namespace ws::testing
