#include "kernels/nms/nms.h"

#include <algorithm>
#include <cmath>

#include "layers/attributes.h"
#include "layers/table.h"

namespace ws {
namespace {

// Results have room for every shape, or for "capacity" if that is fewer.
class Capacity {
 public:
  explicit Capacity(NodeReader& node) : most_(node.integer("capacity", INT32_MAX)) {}
  int64_t of(std::span<const TensorType> inputs) const { return std::min(most_, inputs[0].shape[0]); }

 private:
  int64_t most_;
};

// Inputs: boxes, scores and, with "classes", those. Outputs: the kept indices, and their count.
class NmsLayer final : public Layer {
 public:
  explicit NmsLayer(NodeReader& node) : capacity_(node) {
    node.require_inputs(node.integer("classes", 0) != 0 ? 3 : 2);
    params_.form = read_box_form(node);
    params_.iou_threshold = static_cast<float>(node.real("iou_threshold", params_.iou_threshold));
    if (const double least = node.real("score_threshold", NAN); !std::isnan(least))
      params_.score_threshold = static_cast<float>(least);
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    return {{DType::i64, {capacity_.of(inputs)}}, {DType::i64, {1}}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return nms_scratch_bytes(device, params_.form, inputs[0].shape[0]);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    nms(queue, params_, {inputs[0], inputs[1], inputs.size() > 2 ? inputs[2] : View{}, outputs[0], outputs[1]});
  }

 private:
  Capacity capacity_;
  NmsParams params_;
};

// Inputs: quadrilaterals and scores. Outputs: the merged ones of each, and their count.
class LocalityNmsLayer final : public Layer {
 public:
  explicit LocalityNmsLayer(NodeReader& node) : capacity_(node) {
    node.require_inputs(2);
    params_.iou_threshold = static_cast<float>(node.real("iou_threshold", params_.iou_threshold));
    params_.score_threshold = static_cast<float>(node.real("score_threshold", params_.score_threshold));
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    return {{DType::f32, {capacity_.of(inputs), 8}}, {DType::f32, {capacity_.of(inputs)}}, {DType::i64, {1}}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return locality_nms_scratch_bytes(device, inputs[0].shape[0]);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    locality_nms(queue, params_, {inputs[0], inputs[1], outputs[0], outputs[1], outputs[2]});
  }

 private:
  Capacity capacity_;
  LocalityNmsParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_nms(NodeReader& node) { return std::make_unique<NmsLayer>(node); }
std::unique_ptr<Layer> make_locality_nms(NodeReader& node) { return std::make_unique<LocalityNmsLayer>(node); }

}  // namespace ws
