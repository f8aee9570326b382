#include "layers/region_layers.h"

#include "kernels/boxes/boxes.h"
#include "kernels/core/buffer.h"
#include "kernels/label_map/label_map.h"
#include "kernels/ps_vote/ps_vote.h"
#include "runtime/host_values.h"

namespace ws {
namespace {

float read_float(NodeReader& node, const std::string& name, float fallback) {
  return static_cast<float>(node.real(name, fallback));
}

// From the planning input that holds the images' count, height and width.
Shape images_shape(const TensorType& sizes) {
  const Shape shape(known_integers("the images' size", sizes));
  require(shape.rank() == 3, "the images' size is {}, expected their count, height and width", shape);
  return shape;
}

ImageExtent extent_of(const View& sizes) {
  const Shape shape = images_shape({sizes.dtype, sizes.shape, sizes.data});
  return {static_cast<float>(shape[1]), static_cast<float>(shape[2])};
}

// Inputs: logits, codes and the images' size.
class ProposalLayer final : public SingleOutputLayer {
 public:
  explicit ProposalLayer(NodeReader& node) {
    node.require_inputs(3);
    params_ = {node.integer("stride", params_.stride), node.integer("candidates", params_.candidates),
               node.integer("capacity", params_.capacity), read_float(node, "iou_threshold", params_.iou_threshold)};
    const ConstView sizes = node.weight("anchors");
    require_tensor("anchors", sizes, DType::f32, {round_up(sizes.shape.count(), 2)});
    memory_ = Buffer::upload(node.device(), sizes.data, sizes.bytes());
    anchors_ = {memory_.data(), DType::f32, {sizes.shape.count() / 2, 2}};
  }

  size_t first_planning_input() const override { return 2; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {DType::f32, {inputs[0].shape[0] * params_.capacity, 5}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return proposals_scratch_bytes(device, params_, inputs[0].shape);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    proposals(queue, params_, extent_of(inputs[2]), {inputs[0], inputs[1], anchors_, output});
  }

 private:
  ProposalParams params_;
  Buffer memory_;
  ConstView anchors_;
};

// Inputs: the features and the RoIs. Outputs: logits and codes.
class VoteLayer final : public Layer {
 public:
  explicit VoteLayer(NodeReader& node) {
    node.require_inputs(2);
    const VoteParams usual;
    const VoteParams params{node.integer("classes", usual.classes),
                            node.integer("offsets", 0) != 0,
                            node.integer("bins", usual.bins),
                            node.integer("sampling_ratio", usual.samples),
                            read_float(node, "spatial_scale", usual.spatial_scale),
                            read_float(node, "offset_scale", usual.offset_scale)};
    filter_ = pack_vote_filter(node.device(), node.dtype(), params, node.weight("weight"), node.weight("bias"));
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    return {{DType::f32, {inputs[1].shape[0], filter_.params.classes}}, {DType::f32, {inputs[1].shape[0], kBoxCodes}}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return ps_vote_scratch_bytes(device, filter_, inputs[0].shape, inputs[1].shape[0]);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    ps_vote(queue, filter_, {inputs[0], inputs[1], outputs[0], outputs[1]});
  }

 private:
  VoteFilter filter_;
};

// Inputs: RoIs, probabilities, codes and the images' size. Outputs: boxes and scores.
class RefinementLayer final : public Layer {
 public:
  explicit RefinementLayer(NodeReader& node) {
    node.require_inputs(4);
    scales_ = {read_float(node, "centre_scale", scales_.centre), read_float(node, "size_scale", scales_.size)};
  }

  size_t first_planning_input() const override { return 3; }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    const int64_t images = images_shape(inputs[3])[0], per_image = inputs[0].shape[0] / std::max<int64_t>(images, 1);
    return {{DType::f32, {images, inputs[2].shape.back() / 4, per_image, 4}},
            {DType::f32, {images, inputs[1].shape.back() - 1, per_image}}};
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    refine_rois(queue, scales_, extent_of(inputs[3]), {inputs[0], inputs[1], inputs[2], outputs[0], outputs[1]});
  }

 private:
  CodeScales scales_;
};

// Inputs: boxes and scores; optionally the framing and the least score. Outputs: boxes, scores, labels and counts.
class DetectionLayer final : public Layer {
 public:
  explicit DetectionLayer(NodeReader& node) {
    if (node.input_count() != 4) node.require_inputs(2);
    params_ = {read_float(node, "iou_threshold", params_.iou_threshold),
               read_float(node, "min_score", params_.min_score), node.integer("capacity", params_.capacity)};
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    const int64_t images = inputs[0].shape[0], most = params_.capacity;
    return {{DType::f32, {images, most, 4}},
            {DType::f32, {images, most}},
            {DType::i64, {images, most}},
            {DType::i64, {images}}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return detections_scratch_bytes(device, params_, inputs[0].shape, inputs[1].shape);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    const auto optional = [&](size_t index) { return index < inputs.size() ? inputs[index] : View{}; };
    select_detections(queue, params_,
                      {inputs[0], inputs[1], optional(2), optional(3), outputs[0], outputs[1], outputs[2], outputs[3]});
  }

 private:
  DetectionParams params_;
};

// Inputs: the scores and the images' size.
class LabelMapLayer final : public SingleOutputLayer {
 public:
  explicit LabelMapLayer(NodeReader& node) : stride_(node.integer("stride", 1)) {
    node.require_inputs(2);
    require(stride_ >= 1, "stride is {}, expected at least 1", stride_);
  }

  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {DType::u8, images_shape(inputs[1])};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    const float cells_per_pixel = 1 / static_cast<float>(stride_);
    label_map(queue, {cells_per_pixel, cells_per_pixel}, inputs[0], output);
  }

 private:
  int stride_;
};

template <class Kind>
std::unique_ptr<Layer> make(NodeReader& node) {
  return std::make_unique<Kind>(node);
}

}  // namespace

LayerTable region_layers() {
  return {{"detections", make<DetectionLayer>},
          {"label_map", make<LabelMapLayer>},
          {"proposals", make<ProposalLayer>},
          {"ps_vote", make<VoteLayer>},
          {"refine_rois", make<RefinementLayer>}};
}

}  // namespace ws
