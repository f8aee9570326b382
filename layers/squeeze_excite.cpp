#include "kernels/squeeze_excite/squeeze_excite.h"

#include "layers/attributes.h"
#include "layers/map_layers.h"

namespace ws {
namespace {

class SqueezeExciteLayer final : public SingleOutputLayer {
 public:
  explicit SqueezeExciteLayer(NodeReader& node) {
    node.require_inputs(1);
    SqueezeExciteParams params{.activation = read_activation(node),
                               .gate = node.choice<Gate>("gate", {"sigmoid", "hard_sigmoid"}),
                               .residual = node.integer("residual", 0) != 0};
    if (params.gate == Gate::hard_sigmoid) {
      params.alpha = static_cast<float>(node.real("alpha", params.alpha));
      params.beta = static_cast<float>(node.real("beta", params.beta));
    }
    filter_ = pack_squeeze_excite(node.device(), params,
                                  {node.weight("squeeze_weight"), node.optional_weight("squeeze_bias"),
                                   node.weight("excite_weight"), node.optional_weight("excite_bias")});
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, inputs[0].shape};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return squeeze_excite_scratch_bytes(filter_, device, inputs[0].shape);
  }

  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    squeeze_excite(queue, filter_, inputs[0], output);
  }

 private:
  SqueezeExciteFilter filter_;
};

}  // namespace

std::unique_ptr<Layer> make_squeeze_excite(NodeReader& node) { return std::make_unique<SqueezeExciteLayer>(node); }

}  // namespace ws
