#include "kernels/elementwise/elementwise.h"

#include "kernels/core/buffer.h"
#include "layers/attributes.h"
#include "layers/batch_norm.h"
#include "layers/table.h"

namespace ws {
namespace {

class ElementwiseLayer final : public SingleOutputLayer {
 public:
  explicit ElementwiseLayer(NodeReader& node) {
    const std::string& op = node.op();
    node.require_inputs(op == "activation" || op == "batch_norm" ? 1 : 2);
    params_ = {op == "subtract"   ? Combine::subtract
               : op == "multiply" ? Combine::multiply
                                  : Combine::add,
               read_activation(node)};
    if (op != "batch_norm") return;
    const ChannelAffine affine = read_batch_norm(node);
    channels_ = {std::ssize(affine.scale)};
    scale_ = Buffer::upload(node.device(), affine.scale.data(), sizeof(float) * affine.scale.size());
    shift_ = Buffer::upload(node.device(), affine.shift.data(), sizeof(float) * affine.shift.size());
  }

  TensorType output_type(std::span<const TensorType> inputs) const override { return inputs[0]; }

  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    elementwise(queue, params_,
                {inputs[0],
                 {scale_.data(), DType::f32, channels_},
                 {shift_.data(), DType::f32, channels_},
                 inputs.size() > 1 ? inputs[1] : View{},
                 output});
  }

 private:
  ElementwiseParams params_;
  Shape channels_;
  Buffer scale_, shift_;
};

}  // namespace

std::unique_ptr<Layer> make_elementwise(NodeReader& node) { return std::make_unique<ElementwiseLayer>(node); }

}  // namespace ws
