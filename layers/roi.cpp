#include "kernels/roi/roi.h"

#include "kernels/layout/layout.h"
#include "layers/table.h"

namespace ws {
namespace {

// Inputs: features, RoIs and, with "offsets", those. Outputs: the result and, with "widths", those.
class RoiLayer final : public Layer {
 public:
  explicit RoiLayer(NodeReader& node) : has_widths_(node.integer("widths", 0) != 0) {
    node.require_inputs(node.integer("offsets", 0) != 0 ? 3 : 2);
    const std::vector<int> bins = node.integers("bins", {1, 1});
    params_ = {.op = node.choice<RoiOp>("mode", {"align", "align_max", "align_max_corner", "max_pool", "max_pool_mmcv",
                                                 "ps_pool", "ps_pool_torchvision", "ps_align", "deform_pool",
                                                 "deform_ps_pool", "align_rotated", "rotate"}),
               .height = bins[0],
               .width = bins[1],
               .spatial_scale = static_cast<float>(node.real("spatial_scale", 1)),
               .sampling_ratio = node.integer("sampling_ratio", 0),
               .aligned = node.integer("aligned", 1) != 0,
               .group_size = node.integer("group_size", 0),
               .offset_scale = static_cast<float>(node.real("offset_scale", 0.1)),
               .clockwise = node.integer("clockwise", 0) != 0};
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    const int64_t rois = inputs[1].shape[0];
    std::vector<TensorType> types{{inputs[0].dtype, roi_shape(params_, inputs[0].shape, rois)}};
    if (has_widths_) types.push_back({DType::i64, {rois}});
    return types;
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return (inputs.size() > 2 ? offset_bytes(inputs[2].shape) : 0) +
           roi_scratch_bytes(params_, device, inputs[0].dtype, inputs[0].shape, inputs[1].shape[0]);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    Queue rest = queue;
    View offsets;
    if (inputs.size() > 2) {  // A network makes them in its own precision, and the kernel takes f32.
      offsets = {queue.scratch.data(), DType::f32, inputs[2].shape};
      convert_type(queue, inputs[2], offsets);
      rest.scratch = queue.scratch.subspan(offset_bytes(offsets.shape));
    }
    roi_forward(rest, params_, {inputs[0], inputs[1], offsets}, outputs[0], has_widths_ ? outputs[1] : View{});
  }

 private:
  static size_t offset_bytes(const Shape& shape) { return round_up(sizeof(float) * shape.count(), kScratchAlignment); }

  bool has_widths_;
  RoiParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_roi(NodeReader& node) { return std::make_unique<RoiLayer>(node); }

}  // namespace ws
