// The RoI operators at the sizes of Faster R-CNN, R-FCN and FOTS. A "train" case is a forward and a backward pass.
#include "bench/harness.h"
#include "tests/support/roi_call.h"

namespace ws::bench {
namespace {

using testing::random_tensor;
using testing::relative_error;

struct RoiBench {
  RoiParams params;
  Shape features;
  int64_t rois;
  testing::RoiSpread spread;
};

// The reference is too slow for whole cases, so it checks the first few RoIs. The peers check all of them.
double error_of_first_rois(const Harness& harness, const RoiParams& params, reference::Roi data, bool train) {
  constexpr int64_t kRois = 8;
  for (Tensor* tensor : {&data.rois, &data.offsets}) {
    if (tensor->empty()) continue;
    std::vector<int64_t> sizes(tensor->shape.sizes().begin(), tensor->shape.sizes().end());
    sizes[0] = kRois;
    tensor->shape = Shape(sizes);
    tensor->values.resize(tensor->shape.count());
  }
  Rig rig(harness.device());
  testing::RoiCall call(rig, params, data, harness.dtype());
  if (!train) return relative_error(call.forward(), data.forward());
  const Tensor incoming = random_tensor(data.output_shape(), 3, harness.dtype());
  return relative_error(call.backward(incoming).features, data.backward(incoming).features);
}

void measure_roi(Harness& harness, const RoiBench& example, bool train) {
  const RoiParams& params = example.params;
  const std::string op = testing::roi_op_name(params.op);
  const std::string name =
      fmt::format("{}{} {}, {} RoIs{}{}", op, train ? " train" : "", example.features, example.rois,
                  params.sampling_ratio > 0 ? fmt::format(", ratio {}", params.sampling_ratio) : "",
                  params.deterministic ? ", deterministic" : "");
  if (!harness.wants(op, name)) return;
  const reference::Roi data = testing::roi_reference(
      params, random_tensor(example.features, 1, harness.dtype()),
      testing::random_rois(params, example.features, example.rois, example.spread),
      op.starts_with("deform") ? random_tensor({example.rois, params.height, params.width, 2}, 2) : Tensor());
  Rig rig(harness.device());
  testing::RoiCall call(rig, params, data, harness.dtype());
  Case measured{name,
                op,
                {{"spatial_scale", params.spatial_scale}, {"sampling_ratio", params.sampling_ratio}},
                {{"input", call.inputs.features}, {"rois", call.inputs.rois}, {"output", call.result}}};
  if (call.inputs.offsets.data) measured.tensors["offsets"] = call.inputs.offsets;
  if (train) {
    call.prepare_backward(random_tensor(call.result.shape, 3, harness.dtype()));
    measured.tensors.insert({{"output_gradient", call.incoming}, {"input_gradient", call.gradients.features}});
  }
  for (const auto& [role, view] : measured.tensors) measured.bytes += static_cast<double>(view.bytes());
  const auto launch = [&] {
    call.launch();
    if (train) call.launch_backward();
  };
  // An fp32 position near 100 is good to 1e-5 of a pixel, which is more than the tests' small maps allow for.
  harness.measure(
      measured, rig, launch, [&] { return error_of_first_rois(harness, params, data, train); },
      std::max(testing::tolerance(harness.dtype()), 1e-4));
}

}  // namespace

void run_suite(Harness& harness) {
  const Shape level{1, 100, 168, 256}, scores{1, 38, 63, 21 * 49}, text{1, 160, 160, 32};
  const testing::RoiSpread objects{4, 28}, words{4, 40};
  const RoiBench align{{RoiOp::align, 7, 7, 0.125f, 2}, level, 1000, objects};
  const RoiBench trained[] = {align,
                              {{RoiOp::max_pool, 7, 7, 0.0625f}, {1, 38, 63, 512}, 300, objects},
                              {{RoiOp::ps_pool_torchvision, 7, 7, 0.0625f}, scores, 300, objects},
                              {{RoiOp::ps_align, 7, 7, 0.0625f, 2}, scores, 300, objects},
                              {{RoiOp::deform_ps_pool, 7, 7, 0.0625f, 4}, scores, 300, objects},
                              {{RoiOp::rotate, 8, 64, 0.25f}, text, 64, words}};
  for (const RoiBench& example : trained) {
    for (const bool train : {false, true}) measure_roi(harness, example, train);
  }
  measure_roi(harness, {{RoiOp::align, 7, 7, 0.125f}, level, 1000, objects}, false);
  measure_roi(harness, {{RoiOp::deform_pool, 7, 7, 0.125f, 2}, level, 1000, objects}, false);
  measure_roi(harness, {{RoiOp::align_rotated, 7, 7, 0.125f, 2}, level, 1000, objects}, false);
  RoiBench repeatable = align;
  repeatable.params.deterministic = true;
  if (harness.device().is_cuda()) measure_roi(harness, repeatable, true);
}

}  // namespace ws::bench
