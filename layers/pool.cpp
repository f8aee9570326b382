#include "kernels/pool/pool.h"

#include "layers/attributes.h"
#include "layers/map_layers.h"

namespace ws {
namespace {

class PoolLayer final : public SingleOutputLayer {
 public:
  explicit PoolLayer(NodeReader& node) {
    node.require_inputs(1);
    const std::vector<int> kernel = node.integers("kernel", {1, 1});
    params_ = {node.choice<PoolMode>("mode", {"max", "average", "average_with_padding"}),
               read_window(node, kernel[0], kernel[1]), node.choice<Rounding>("rounding", {"down", "up"}),
               read_padding(node)};
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, pool_shape(params_, inputs[0].shape)};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    pool(queue, params_, inputs[0], output);
  }

 private:
  PoolParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_pool(NodeReader& node) { return std::make_unique<PoolLayer>(node); }

}  // namespace ws
