// The layers that give the same elements another shape or order. Where that moves nothing, they cost nothing.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/copy/copy.h"
#include "layers/tensor_layers.h"

namespace ws {
namespace {

class RearrangeLayer : public SingleOutputLayer {
 public:
  Placement placement() const final { return Placement::anywhere; }
  int reusable_input() const final { return in_place_ ? 0 : -1; }

  size_t scratch_bytes(const Device&, std::span<const TensorType> inputs) const final {
    return needs_scratch_ ? inputs[0].shape.count() * size_of(inputs[0].dtype) : 0;
  }

 protected:
  // The elements are paired in the row-major order of `source` and of `target`.
  static void move(const Queue& queue, const View& input, const Strided& source, const View& output,
                   const Strided& target) {
    const std::optional<CopyLoops> loops = reshaping_loops(source, target);
    if (loops && input.data != output.data) return copy_strided(queue, input.dtype, input.data, output.data, *loops);
    if (loops && loops->keeps_order()) return;
    require_scratch(queue, input.bytes());
    copy_strided(queue, input.dtype, input.data, queue.scratch.data(), loops_between(source, dense(source.shape)));
    copy_strided(queue, input.dtype, queue.scratch.data(), output.data, loops_between(dense(target.shape), target));
  }

  bool in_place_ = false, needs_scratch_ = false;
};

// Output axis i is the input's axis "axes"[i], or for -1 a new one of size 1. Axes that are left out must be of size 1.
class PermuteLayer final : public RearrangeLayer {
 public:
  explicit PermuteLayer(NodeReader& node) : axes_(node.list("axes")) {
    node.require_inputs(1);
    std::vector<int64_t> kept = axes_;
    std::erase(kept, -1);
    const bool is_sorted = std::is_sorted(kept.begin(), kept.end());
    in_place_ = node.integer("in_place", 0) != 0 || is_sorted;
    needs_scratch_ = in_place_ && !is_sorted;
    std::sort(kept.begin(), kept.end());
    require(axes_.size() <= Shape::kMaxRank && std::adjacent_find(kept.begin(), kept.end()) == kept.end(),
            "axes is {}, expected at most {} different ones", axes_, Shape::kMaxRank);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, permuted(inputs[0].shape).shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    move(queue, inputs[0], permuted(inputs[0].shape), output, dense(output.shape));
  }

 private:
  Strided permuted(const Shape& shape) const {
    const Steps old = dense(shape).steps;
    Steps sizes{}, steps{};
    for (size_t i = 0; i < axes_.size(); ++i) {
      sizes[i] = axes_[i] == -1 ? 1 : shape[require_axis(axes_[i], shape)];
      steps[i] = axes_[i] == -1 ? 0 : old[axes_[i]];
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      require(shape[axis] == 1 || std::count(axes_.begin(), axes_.end(), axis) > 0,
              "it removes an axis of size {}, expected 1", shape[axis]);
    }
    return {Shape(std::span(sizes.data(), axes_.size())), steps};
  }

  std::vector<int64_t> axes_;
};

// Inputs: the tensor, and its new sizes as ONNX gives them, in the source model's order of axes. "order" and
// "new_order" are the axis orders of the input and of the output.
class ReshapeLayer final : public RearrangeLayer {
 public:
  explicit ReshapeLayer(NodeReader& node)
      : order_(read_order(node, "order")),
        new_order_(read_order(node, "new_order")),
        allows_zero_(node.integer("allow_zero", 0) != 0) {
    node.require_inputs(2);
    needs_scratch_ =
        !std::is_sorted(order_.begin(), order_.end()) || !std::is_sorted(new_order_.begin(), new_order_.end());
    in_place_ = node.integer("in_place", 0) != 0 || !needs_scratch_;
  }

  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const auto asked = known_integers("the shape", inputs[1]);
    require(asked.size() == new_order_.size(), "the shape is {}, expected {} sizes", asked, new_order_.size());
    const Shape old = in_source_order(inputs[0].shape, order_).shape;
    Steps sizes{};
    int free_axis = -1;
    for (int axis = 0; axis < std::ssize(asked); ++axis) {
      const int64_t size = asked[new_order_[axis]];
      if (size == -1 && free_axis < 0) free_axis = axis;
      sizes[axis] = free_axis == axis            ? 1
                    : size == 0 && !allows_zero_ ? old[require_axis(new_order_[axis], old)]
                                                 : size;
    }
    Shape shape(std::span(sizes.data(), asked.size()));
    if (free_axis >= 0 && shape.count() > 0) shape = with_size(shape, free_axis, old.count() / shape.count());
    require(shape.count() == old.count(), "{} cannot be reshaped to {}", old, asked);
    return {inputs[0].dtype, shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    move(queue, inputs[0], in_source_order(inputs[0].shape, order_), output, in_source_order(output.shape, new_order_));
  }

 private:
  static std::vector<int> read_order(NodeReader& node, const std::string& name) {
    std::vector<int> order = node.integers(name, std::vector<int>(node.list(name).size()));
    require(is_axis_order(order), "{} is {}, expected each axis once", name, order);
    return order;
  }

  std::vector<int> order_, new_order_;
  bool allows_zero_;
};

}  // namespace

std::unique_ptr<Layer> make_permute(NodeReader& node) { return std::make_unique<PermuteLayer>(node); }
std::unique_ptr<Layer> make_reshape(NodeReader& node) { return std::make_unique<ReshapeLayer>(node); }

}  // namespace ws
