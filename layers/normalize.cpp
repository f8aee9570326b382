#include "kernels/normalize/normalize.h"

#include "layers/table.h"

namespace ws {
namespace {

class NormalizeLayer final : public SingleOutputLayer {
 public:
  explicit NormalizeLayer(NodeReader& node) { node.require_inputs(1); }

  TensorType output_type(std::span<const TensorType> inputs) const override { return inputs[0]; }

  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    l2_normalize(queue, inputs[0], output);
  }
};

}  // namespace

std::unique_ptr<Layer> make_normalize(NodeReader& node) { return std::make_unique<NormalizeLayer>(node); }

}  // namespace ws
