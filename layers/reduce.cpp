#include "kernels/reduce/reduce.h"

#include "kernels/softmax/softmax.h"
#include "layers/tensor_layers.h"

namespace ws {
namespace {

// With "widen", a result in floats is f32 whatever the input is.
DType widened(bool widens, DType dtype) { return widens && is_float(dtype) ? DType::f32 : dtype; }

class ReduceLayer final : public SingleOutputLayer {
 public:
  explicit ReduceLayer(NodeReader& node) : widens_(node.integer("widen", 0) != 0) {
    node.require_inputs(1);
    const std::vector<int> axes = node.integers("axes", {0, 1});  // The first, and the one after the last.
    params_ = {node.choice<Reduction>(
                   "mode", {"sum", "mean", "product", "max", "min", "first_max", "last_max", "first_min", "last_min"}),
               axes[0], axes[1]};
  }

  Placement placement() const override { return Placement::anywhere; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {widened(widens_, reduced_type(params_.reduction, inputs[0].dtype)),
            reduced_shape(params_, inputs[0].shape)};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    reduce(queue, params_, inputs[0], output);
  }

 private:
  bool widens_;
  ReduceParams params_;
};

class SoftmaxLayer final : public SingleOutputLayer {
 public:
  explicit SoftmaxLayer(NodeReader& node)
      : form_(node.choice<SoftmaxForm>("form", {"probabilities", "logarithms"})),
        widens_(node.integer("widen", 0) != 0),
        in_place_(!widens_ || node.dtype() == DType::f32) {
    node.require_inputs(1);
  }

  Placement placement() const override { return Placement::anywhere; }
  int reusable_input() const override { return in_place_ ? 0 : -1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {widened(widens_, inputs[0].dtype), inputs[0].shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    softmax(queue, form_, inputs[0], output);
  }

 private:
  SoftmaxForm form_;
  bool widens_, in_place_;
};

}  // namespace

std::unique_ptr<Layer> make_reduce(NodeReader& node) { return std::make_unique<ReduceLayer>(node); }
std::unique_ptr<Layer> make_softmax(NodeReader& node) { return std::make_unique<SoftmaxLayer>(node); }

}  // namespace ws
