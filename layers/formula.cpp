#include "kernels/formula/formula.h"

#include "kernels/core/buffer.h"
#include "layers/attributes.h"
#include "layers/batch_norm.h"
#include "layers/tensor_layers.h"

namespace ws {
namespace {

// Inputs: those of the formula. They broadcast against each other.
class FormulaLayer final : public SingleOutputLayer {
 public:
  explicit FormulaLayer(NodeReader& node)
      : code_(compile(parse_formula(node.text("steps")), node.input_count(), node.integer("integers", 0) != 0)),
        in_place_(node.integer("in_place", -1)) {
    const int type = node.choice<int>("type", {"model", "f32", "u8", "i64"});
    dtype_ = std::array{node.dtype(), DType::f32, DType::u8, DType::i64}[type];
    placement_ = node.integer("large", 0) != 0 ? Placement::host_if_needed : Placement::anywhere;
    if (type == 0) placement_ = Placement::device;
    require(code_.inputs > 0 && in_place_ < code_.inputs, "it has {} inputs, which is too few", code_.inputs);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    Shape shape;
    for (const TensorType& input : inputs) shape = broadcast_shape(shape, input.shape);
    return {dtype_, shape};
  }

  Placement placement() const override { return placement_; }
  int reusable_input() const override { return in_place_; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    FormulaInput operands[kMaxFormulaInputs];
    for (size_t i = 0; i < inputs.size(); ++i) operands[i] = {inputs[i].data, inputs[i].dtype, dense(inputs[i].shape)};
    evaluate(queue, code_, std::span(operands, inputs.size()), output);
  }

 private:
  FormulaCode code_;
  int in_place_;
  DType dtype_;
  Placement placement_;
};

// An activation, a batch norm, or a sum, difference or product of two tensors of one shape. Each may be activated.
class ElementwiseLayer final : public SingleOutputLayer {
 public:
  explicit ElementwiseLayer(NodeReader& node) {
    const bool is_unary = node.op() == "activation" || node.op() == "batch_norm";
    node.require_inputs(is_unary ? 1 : 2);
    Formula formula = parse_formula(is_unary ? "identity x0" : node.op() + " x0 x1");
    if (node.op() == "batch_norm") {
      formula = parse_formula("multiply_add x0 x1 x2");
      const ChannelAffine affine = read_batch_norm(node);
      channels_ = {std::ssize(affine.scale)};
      scale_ = Buffer::upload(node.device(), affine.scale.data(), sizeof(float) * affine.scale.size());
      shift_ = Buffer::upload(node.device(), affine.shift.data(), sizeof(float) * affine.shift.size());
    }
    formula.push_back({static_cast<Operation>(read_activation(node)), {Term::step(0)}});
    code_ = compile(formula, scale_.data() ? 3 : node.input_count(), false);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    require(inputs.back().shape == inputs[0].shape, "the second input is {}, expected {}", inputs.back().shape,
            inputs[0].shape);
    return {inputs[0].dtype, inputs[0].shape};
  }

  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    FormulaInput operands[] = {{inputs[0].data, inputs[0].dtype, dense(output.shape)},
                               {scale_.data(), DType::f32, dense(channels_)},
                               {shift_.data(), DType::f32, dense(channels_)}};
    if (inputs.size() > 1) operands[1] = {inputs[1].data, inputs[1].dtype, dense(output.shape)};
    evaluate(queue, code_, std::span(operands, code_.inputs), output);
  }

 private:
  FormulaCode code_;
  Shape channels_;
  Buffer scale_, shift_;
};

}  // namespace

std::unique_ptr<Layer> make_formula(NodeReader& node) { return std::make_unique<FormulaLayer>(node); }
std::unique_ptr<Layer> make_elementwise(NodeReader& node) { return std::make_unique<ElementwiseLayer>(node); }

}  // namespace ws
