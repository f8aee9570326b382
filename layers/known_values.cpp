// The layers whose results are known as soon as the inputs' sizes are.
#include <cmath>

#include "kernels/core/buffer.h"
#include "kernels/formula/elements.h"
#include "layers/tensor_layers.h"

namespace ws {
namespace {

class ConstantLayer final : public SingleOutputLayer {
 public:
  explicit ConstantLayer(NodeReader& node) {
    node.require_inputs(0);
    const ConstView value = node.weight("value");
    on_host_ = Buffer::upload({}, value.data, value.bytes());
    if (node.device().is_cuda()) on_gpu_ = Buffer::upload(node.device(), value.data, value.bytes());
    type_ = {value.dtype, value.shape, on_host_.data()};
  }

  TensorType output_type(std::span<const TensorType>) const override { return type_; }
  Placement placement() const override { return Placement::constant; }
  const void* resident() const override { return on_gpu_.data() ? on_gpu_.data() : on_host_.data(); }
  void run(const Queue&, std::span<const View>, const View&) const override {}

 private:
  Buffer on_host_, on_gpu_;
  TensorType type_;
};

// The sizes of the input's "axes".
class ShapeLayer final : public SingleOutputLayer {
 public:
  explicit ShapeLayer(NodeReader& node) : axes_(node.list("axes")) { node.require_inputs(1); }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    for (const int64_t axis : axes_) require_axis(axis, inputs[0].shape);
    return {DType::i64, {std::ssize(axes_)}};
  }

  Placement placement() const override { return Placement::shapes; }

  void run(const Queue&, std::span<const View> inputs, const View& output) const override {
    for (size_t i = 0; i < axes_.size(); ++i) output.as<int64_t>()[i] = inputs[0].shape[static_cast<int>(axes_[i])];
  }

 private:
  std::vector<int64_t> axes_;
};

// Inputs: the first value, the limit and the step, all f32 or all i64.
class RangeLayer final : public SingleOutputLayer {
 public:
  explicit RangeLayer(NodeReader& node) { node.require_inputs(3); }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    double numbers[3];
    for (int i = 0; i < 3; ++i) {
      require_tensor("a bound", {inputs[i].values, inputs[i].dtype, {inputs[i].shape.count()}},
                     inputs[0].dtype == DType::i64 ? DType::i64 : DType::f32, {1});
      numbers[i] = read_element<double>(inputs[i].values, inputs[i].dtype, 0);
    }
    require(numbers[2] != 0, "the step is 0");
    const double count = std::ceil((numbers[1] - numbers[0]) / numbers[2]);
    return {inputs[0].dtype, {std::max<int64_t>(saturated_integer(count), 0)}};
  }

  Placement placement() const override { return Placement::anywhere; }
  size_t first_planning_input() const override { return 0; }

  void run(const Queue&, std::span<const View> inputs, const View& output) const override {
    const auto count_as = [&]<class T>(T) {
      for (int64_t i = 0; i < output.shape[0]; ++i) {
        output.as<T>()[i] = apply(Operation::multiply_add, static_cast<T>(i), *inputs[2].as<T>(), *inputs[0].as<T>());
      }
    };
    output.dtype == DType::i64 ? count_as(int64_t{}) : count_as(float{});
  }
};

// Passes its first input on, if the second is not 0. Otherwise the size is refused, with the "reason".
class ExpectLayer final : public SingleOutputLayer {
 public:
  explicit ExpectLayer(NodeReader& node) : reason_(node.text("reason")) { node.require_inputs(2); }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const auto holds = known_integers("the condition", inputs[1]);
    require(holds.size() == 1 && holds[0] != 0, "{}", reason_);
    return {inputs[0].dtype, inputs[0].shape};
  }

  Placement placement() const override { return Placement::anywhere; }
  size_t first_planning_input() const override { return 1; }
  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (inputs[0].data != output.data) copy(queue, output.data, inputs[0].data, output.bytes());
  }

 private:
  std::string reason_;
};

}  // namespace

std::unique_ptr<Layer> make_constant(NodeReader& node) { return std::make_unique<ConstantLayer>(node); }
std::unique_ptr<Layer> make_shape(NodeReader& node) { return std::make_unique<ShapeLayer>(node); }
std::unique_ptr<Layer> make_range(NodeReader& node) { return std::make_unique<RangeLayer>(node); }
std::unique_ptr<Layer> make_expect(NodeReader& node) { return std::make_unique<ExpectLayer>(node); }

}  // namespace ws
