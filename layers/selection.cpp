// The layers that choose among a tensor's elements, and give their places.
#include "kernels/class_nms/class_nms.h"
#include "kernels/copy/strided.h"
#include "kernels/core/carver.h"
#include "kernels/nonzero/nonzero.h"
#include "kernels/top_k/top_k.h"
#include "layers/attributes.h"
#include "layers/detection_layers.h"
#include "runtime/host_values.h"

namespace ws {
namespace {

// Inputs: f32 scores, and k. Output: the places of the k highest along the last axis, best first.
class TopKLayer final : public SingleOutputLayer {
 public:
  explicit TopKLayer(NodeReader& node) { node.require_inputs(2); }

  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const Shape& scores = inputs[0].shape;
    const auto k = known_integers("k", inputs[1]);
    require(k.size() == 1, "k has {} values, expected one", k.size());
    require(k[0] >= 0 && k[0] <= as_rows(scores)[1], "k is {}, expected 0 to {}", k[0], scores.back());
    return {DType::i64, with_size(scores, scores.rank() - 1, k[0])};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    const Shape best = output_type(inputs).shape;
    return carved_bytes([&](Carver& carver) { carver.take<float>(best.count()); }) +
           top_k_scratch_bytes(device, as_rows(inputs[0].shape), best.back());
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    const Shape best = as_rows(output.shape);
    Carver carver(queue.scratch);
    const View values{carver.take<float>(best.count()), DType::f32, best};
    Queue rest = queue;
    rest.scratch = queue.scratch.subspan(carver.used_bytes());
    top_k(rest, {inputs[0].data, inputs[0].dtype, as_rows(inputs[0].shape)}, values, {output.data, DType::i64, best});
  }

 private:
  static Shape as_rows(const Shape& shape) {
    const AxisSplit split = split_at(shape, shape.rank() - 1, shape.rank());
    return {split.outer, split.size};
  }
};

// Outputs: a row of coordinates for each element that is not zero, and their count.
class NonzeroLayer final : public Layer {
 public:
  explicit NonzeroLayer(NodeReader& node) { node.require_inputs(1); }

  bool counts_rows() const override { return true; }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    return {{DType::i64, {inputs[0].shape.count(), inputs[0].shape.rank()}}, {DType::i64, {1}}};
  }

  size_t scratch_bytes(const Device&, std::span<const TensorType>) const override { return kNonzeroScratchBytes; }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    nonzero(queue, inputs[0], outputs[0], outputs[1]);
  }
};

// Inputs: boxes, scores and, with "limits", those.
class ClassNmsLayer final : public SingleOutputLayer {
 public:
  explicit ClassNmsLayer(NodeReader& node) {
    node.require_inputs(node.integer("limits", 0) != 0 ? 3 : 2);
    const auto read = [&](const std::string& name, float& limit) {
      limit = static_cast<float>(node.real(name, limit));
    };
    read("capacity", params_.limits.most_kept);
    read("iou_threshold", params_.limits.iou_threshold);
    read("score_threshold", params_.limits.score_threshold);
    params_.candidates = node.integer("candidates", params_.candidates);
    params_.form = read_box_form(node);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {DType::i64, class_nms_shape(params_, inputs[0].shape, inputs[1].shape)};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return class_nms_scratch_bytes(device, params_, inputs[0].shape, inputs[1].shape);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    class_nms(queue, params_, {inputs[0], inputs[1], inputs.size() > 2 ? inputs[2] : View{}, output});
  }

 private:
  ClassNmsParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_top_k(NodeReader& node) { return std::make_unique<TopKLayer>(node); }
std::unique_ptr<Layer> make_nonzero(NodeReader& node) { return std::make_unique<NonzeroLayer>(node); }
std::unique_ptr<Layer> make_class_nms(NodeReader& node) { return std::make_unique<ClassNmsLayer>(node); }

}  // namespace ws
