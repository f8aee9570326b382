#include "kernels/gather/gather.h"

#include "layers/tensor_layers.h"

namespace ws {
namespace {

// Inputs: the data, the indices and, for "scatter", the updates.
class IndexedLayer final : public SingleOutputLayer {
 public:
  explicit IndexedLayer(NodeReader& node)
      : scatters_(node.op() == "scatter"),
        params_{node.choice<Indexing>("indexing", {"slices", "elements"}), node.integer("axis", 0)} {
    node.require_inputs(scatters_ ? 3 : 2);
  }

  Placement placement() const override { return Placement::anywhere; }
  int reusable_input() const override { return scatters_ ? 0 : -1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const Shape picked = gathered_shape(params_, inputs[0].shape, inputs[1].shape);
    return {inputs[0].dtype, scatters_ ? inputs[0].shape : picked};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (!scatters_) return gather(queue, params_, inputs[0], inputs[1], output);
    if (inputs[0].data != output.data) copy(queue, output.data, inputs[0].data, output.bytes());
    scatter(queue, params_, output, inputs[1], inputs[2]);
  }

 private:
  bool scatters_;
  IndexedParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_indexed(NodeReader& node) { return std::make_unique<IndexedLayer>(node); }

}  // namespace ws
