#include "kernels/conv/conv.h"

#include "kernels/cudnn/cudnn_conv.h"
#include "kernels/deform_conv/deform_conv.h"
#include "kernels/offset_conv/offset_conv.h"
#include "layers/attributes.h"
#include "layers/map_layers.h"

namespace ws {
namespace {

ConvParams read_conv_params(NodeReader& node, const ConstView& weight) {
  return {read_window(node, weight.shape[2], weight.shape[3]), node.integer("groups", 1), read_activation(node),
          read_padding(node)};
}

// Inputs: the map; if deformable its offsets and, with "mask", its mask; with "residual", that; with "joined", an
// output of which other nodes have written other channels.
class ConvLayer final : public SingleOutputLayer {
 public:
  explicit ConvLayer(NodeReader& node)
      : deformable_(node.op() == "deform_conv"), masked_(deformable_ && node.integer("mask", 0) != 0) {
    const int other_inputs = 1 + deformable_ + masked_;
    residual_ = node.integer("residual", 0) != 0 ? other_inputs : -1;
    if (!deformable_ && node.has("into")) {
      const std::vector<int> into = node.integers("into", {0, 0});
      require(into[1] > 0 && residual_ < 0, "into needs at least one channel, and no residual");
      slot_ = {into[0], into[1]};
      if (node.integer("joined", 0) != 0) joined_ = other_inputs;
    }
    node.require_inputs(other_inputs + (residual_ >= 0) + (joined_ >= 0));
    const ConstView weight = node.weight("weight");
    const ConvParams params = read_conv_params(node, weight);
    const ConstView bias = node.optional_weight("bias");
    filter_ = deformable_ ? pack_deformable_filter(node.device(), node.dtype(), params, weight, bias)
                          : pack_filter(node.device(), node.dtype(), params, weight, bias);
    if (!deformable_ && slot_.all == 0 && node.device().cudnn && CudnnConv::suits(filter_) && cudnn::installed()) {
      cudnn_.emplace(*cudnn::installed(), filter_, weight, bias);
    }
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const Shape shape = conv_shape(filter_, inputs[0].shape, slot_);
    if (joined_ >= 0) {
      const TensorType& others = inputs[joined_];
      require(others.dtype == filter_.dtype && others.shape == shape,
              "the tensor that it joins is {} {}, expected {} {}", name_of(others.dtype), others.shape,
              name_of(filter_.dtype), shape);
    }
    return {filter_.dtype, shape};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType>) const override {
    return conv_scratch_bytes(filter_, device);
  }

  int reusable_input() const override { return std::max(residual_, joined_); }

  void tune(std::span<const View> inputs) const override {
    if (cudnn_) cudnn_->tune(inputs[0].shape, residual_ >= 0);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    const ConvTensors io{inputs[0], residual_ >= 0 ? inputs[residual_] : View{}, output, slot_};
    if (joined_ >= 0 && inputs[joined_].data != output.data)
      copy(queue, output.data, inputs[joined_].data, output.bytes());
    if (cudnn_) return cudnn_->run(queue, io);
    if (!deformable_) return conv(queue, filter_, io);
    deform_conv(queue, filter_, io, {inputs[1], masked_ ? inputs[2] : View{}});
  }

 private:
  bool deformable_, masked_;
  int residual_, joined_ = -1;
  ChannelSlot slot_;
  Filter filter_;
  std::optional<CudnnConv> cudnn_;
};

// A deform_conv with "offset_weight", and perhaps "mask_weight". Inputs: the map; with "residual", that.
class OffsetConvLayer final : public SingleOutputLayer {
 public:
  explicit OffsetConvLayer(NodeReader& node) : residual_(node.integer("residual", 0) != 0) {
    node.require_inputs(1 + residual_);
    const auto read = [&](const std::string& prefix) {
      return HostFilter{node.optional_weight(prefix + "weight"), node.optional_weight(prefix + "bias")};
    };
    filter_ = pack_offset_filter(node.device(), node.dtype(), read_conv_params(node, node.weight("weight")), read(""),
                                 read("offset_"), read("mask_"));
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {filter_.sampling.dtype, conv_shape(filter_.sampling, inputs[0].shape)};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return offset_conv_scratch_bytes(filter_, device, inputs[0].shape);
  }

  int reusable_input() const override { return residual_ ? 1 : -1; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    offset_conv(queue, filter_, {inputs[0], residual_ ? inputs[1] : View{}, output});
  }

 private:
  bool residual_;
  OffsetFilter filter_;
};

}  // namespace

std::unique_ptr<Layer> make_conv(NodeReader& node) {
  if (node.op() == "deform_conv" && node.optional_weight("offset_weight").data) {
    return std::make_unique<OffsetConvLayer>(node);
  }
  return std::make_unique<ConvLayer>(node);
}

}  // namespace ws
