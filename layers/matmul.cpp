#include "kernels/matmul/matmul.h"

#include "layers/detection_layers.h"

namespace ws {
namespace {

// Inputs: the left operand and the right one.
class MatmulLayer final : public SingleOutputLayer {
 public:
  explicit MatmulLayer(NodeReader& node) : params_{node.integer("transposed", 0) != 0} { node.require_inputs(2); }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, matmul_shape(params_, inputs[0].shape, inputs[1].shape)};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType>) const override {
    return matmul_scratch_bytes(device);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    matmul(queue, params_, inputs[0], inputs[1], output);
  }

 private:
  MatmulParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_matmul(NodeReader& node) { return std::make_unique<MatmulLayer>(node); }

}  // namespace ws
