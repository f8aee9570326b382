#include "kernels/conv_transpose/conv_transpose.h"

#include "layers/attributes.h"
#include "layers/map_layers.h"

namespace ws {
namespace {

class ConvTransposeLayer final : public SingleOutputLayer {
 public:
  explicit ConvTransposeLayer(NodeReader& node) {
    node.require_inputs(1);
    const ConstView weight = node.weight("weight");
    const std::vector<int> extra = node.integers("output_padding", {0, 0}), size = node.integers("output_size", {0, 0});
    const ConvTransposeParams params{read_unchecked_window(node, weight.shape[2], weight.shape[3]),
                                     node.integer("groups", 1),
                                     read_activation(node),
                                     read_padding(node),
                                     extra[0],
                                     extra[1],
                                     size[0],
                                     size[1]};
    filter_ = pack_transposed_filter(node.device(), node.dtype(), params, weight, node.optional_weight("bias"));
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {filter_.parts[0].filter.dtype, conv_transpose_shape(filter_, inputs[0].shape)};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return conv_transpose_scratch_bytes(filter_, device, inputs[0].shape);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    conv_transpose(queue, filter_, inputs[0], output);
  }

 private:
  TransposedFilter filter_;
};

}  // namespace

std::unique_ptr<Layer> make_conv_transpose(NodeReader& node) { return std::make_unique<ConvTransposeLayer>(node); }

}  // namespace ws
