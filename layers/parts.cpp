// The layers that cut, repeat and join tensors. Each is a few strided copies.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/copy/copy.h"
#include "kernels/formula/formula.h"
#include "layers/tensor_layers.h"

namespace ws {
namespace {

std::byte* element_at(const View& tensor, int64_t offset) {
  return tensor.as<std::byte>() + offset * static_cast<int64_t>(size_of(tensor.dtype));
}

// Inputs: the tensor; then starts, ends and steps for its "axes", by NumPy's rules.
class SliceLayer final : public SingleOutputLayer {
 public:
  explicit SliceLayer(NodeReader& node) : axes_(node.list("axes")) { node.require_inputs(4); }

  Placement placement() const override { return Placement::anywhere; }
  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, part_of(inputs).layout.shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    const Part part = part_of(types_of(inputs));
    copy_strided(queue, output.dtype, element_at(inputs[0], part.offset), output.data,
                 loops_between(part.layout, dense(output.shape)));
  }

 private:
  struct Part {
    Strided layout;
    int64_t offset;
  };

  Part part_of(std::span<const TensorType> inputs) const {
    const auto starts = known_integers("starts", inputs[1]), ends = known_integers("ends", inputs[2]);
    const auto steps = known_integers("steps", inputs[3]);
    require(starts.size() == axes_.size() && ends.size() == axes_.size() && steps.size() == axes_.size(),
            "it has {} starts, {} ends and {} steps, expected {} of each", starts.size(), ends.size(), steps.size(),
            axes_.size());
    Part part{dense(inputs[0].shape), 0};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int axis = require_axis(axes_[i], part.layout.shape);
      const int64_t size = part.layout.shape[axis], step = std::clamp(steps[i], -size - 1, size + 1);
      require(step != 0, "a step is 0");
      const int64_t backwards = step < 0;
      const auto place = [&](int64_t bound, int64_t least) {
        return std::min(std::max(bound < 0 ? bound + size : bound, least), size - backwards);
      };
      const int64_t first = place(starts[i], 0), distance = (place(ends[i], -backwards) - first) * (step < 0 ? -1 : 1);
      const int64_t count = distance > 0 ? ceil_div(distance, std::abs(step)) : 0;
      if (count > 0) part.offset += first * part.layout.steps[axis];
      part.layout.shape = with_size(part.layout.shape, axis, count);
      part.layout.steps[axis] *= count > 1 ? step : 1;
    }
    return part;
  }

  std::vector<int64_t> axes_;
};

// Inputs: the tensor; then for "expand" a shape to broadcast with, and for "tile" the repeats of each axis.
class RepeatLayer final : public SingleOutputLayer {
 public:
  explicit RepeatLayer(NodeReader& node) : tiles_(node.op() == "tile") { node.require_inputs(2); }

  Placement placement() const override { return Placement::host_if_needed; }
  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const Shape given(known_integers("the second input", inputs[1]));
    Shape shape = inputs[0].shape;
    if (!tiles_) return {inputs[0].dtype, broadcast_shape(shape, given)};
    require(given.rank() == shape.rank(), "the repeats are {}, expected one for each axis of {}", given, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) shape = with_size(shape, axis, shape[axis] * given[axis]);
    return {inputs[0].dtype, shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (output.shape.count() == 0) return;
    const Strided source = dense(inputs[0].shape), target = dense(output.shape);
    CopyLoops loops;
    if (!tiles_) loops = loops_between(broadcast_to(source, output.shape), target);
    for (int axis = 0; tiles_ && axis < output.shape.rank(); ++axis) {
      const int64_t size = source.shape[axis];
      loops.add({output.shape[axis] / size, 0, size * target.steps[axis]});
      loops.add({size, source.steps[axis], target.steps[axis]});
    }
    copy_strided(queue, output.dtype, inputs[0].data, output.data, loops);
  }

 private:
  bool tiles_;
};

// Inputs: the tensor, and what to add before each axis and then after each. A negative amount cuts.
class PadLayer final : public SingleOutputLayer {
 public:
  explicit PadLayer(NodeReader& node)
      : mode_(node.choice<Mode>("mode", {"constant", "edge", "reflect", "wrap"})),
        value_(parse_formula("identity " + (node.has("value") ? node.text("value") : "0"))[0].terms[0].number) {
    node.require_inputs(2);
  }

  Placement placement() const override { return Placement::host_if_needed; }
  size_t first_planning_input() const override { return 1; }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const auto pads = known_integers("pads", inputs[1]);
    Shape shape = inputs[0].shape;
    require(std::ssize(pads) == int64_t{2} * shape.rank(), "pads is {}, expected two for each axis of {}", pads, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t before = pads[axis], after = pads[shape.rank() + axis], size = shape[axis];
      require(std::min(before, after) >= -size && std::max(before, after) <= Shape::kMaxSize,
              "pads is {}, which does not suit {}", pads, inputs[0].shape);
      const int64_t kept = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
      require(kept > 0 || (kept == 0 && (mode_ == Mode::constant || size + before + after == 0)),
              "pads is {}, which leaves nothing of {}", pads, inputs[0].shape);
      shape = with_size(shape, axis, size + before + after);
    }
    return {inputs[0].dtype, shape};
  }

  // First the middle; then, from the last axis, the borders of what is there so far.
  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (output.shape.count() == 0) return;
    const int rank = output.shape.rank();
    const int64_t* pads = inputs[1].as<int64_t>();
    Strided source = dense(inputs[0].shape), done = dense(output.shape);
    int64_t source_offset = 0, offset = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t cut = std::max<int64_t>(-pads[axis], 0);
      source.shape = with_size(source.shape, axis, source.shape[axis] - cut + std::min<int64_t>(pads[rank + axis], 0));
      source_offset += cut * source.steps[axis];
      offset += std::max<int64_t>(pads[axis], 0) * done.steps[axis];
    }
    done.shape = source.shape;
    copy_strided(queue, output.dtype, element_at(inputs[0], source_offset), element_at(output, offset),
                 loops_between(source, done));
    for (int axis = rank - 1; axis >= 0; --axis) {
      extend(queue, output, done, axis, offset + (done.shape[axis] - 1) * done.steps[axis], 1, pads[rank + axis]);
      extend(queue, output, done, axis, offset, -1, pads[axis]);
      offset -= std::max<int64_t>(pads[axis], 0) * done.steps[axis];
      done.shape = with_size(done.shape, axis, output.shape[axis]);
    }
  }

 private:
  enum class Mode { constant, edge, reflect, wrap };

  // Adds `amount` slices beyond the one at `edge`, going in `direction`.
  void extend(const Queue& queue, const View& output, const Strided& done, int axis, int64_t edge, int direction,
              int64_t amount) const {
    const int64_t step = direction * done.steps[axis], size = done.shape[axis];
    const bool repeats_edge = mode_ == Mode::edge || size == 1;
    for (int64_t count = 0; amount > 0; amount -= count, edge += count * step) {
      count = mode_ == Mode::constant || repeats_edge ? amount : std::min(amount, size - (mode_ == Mode::reflect));
      Strided target{with_size(done.shape, axis, count), done.steps}, source = target;
      target.steps[axis] = step;
      if (mode_ == Mode::constant)
        return fill_strided(queue, output.dtype, value_, element_at(output, edge + step), target);
      source.steps[axis] = repeats_edge ? 0 : mode_ == Mode::wrap ? step : -step;
      const int64_t first = repeats_edge ? edge : mode_ == Mode::wrap ? edge - (size - 1) * step : edge - step;
      copy_strided(queue, output.dtype, element_at(output, first), element_at(output, edge + step),
                   loops_between(source, target));
    }
  }

  Mode mode_;
  double value_;  // Text in the file, because JSON has no infinity.
};

// Joins its inputs along "axis". With "places" and "sizes", the last input is the output with some parts written
// already, and each of the others fills its place in that.
class ConcatLayer final : public SingleOutputLayer {
 public:
  explicit ConcatLayer(NodeReader& node)
      : axis_(node.integer("axis", 0)), places_(node.list("places")), sizes_(node.list("sizes")) {
    require(sizes_.size() == places_.size(), "it has {} sizes for {} places", sizes_.size(), places_.size());
    require(node.input_count() > 0, "it has no inputs");
    if (!places_.empty()) node.require_inputs(places_.size() + 1);
  }

  Placement placement() const override { return Placement::anywhere; }
  int reusable_input() const override { return places_.empty() ? -1 : static_cast<int>(places_.size()); }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const TensorType& last = inputs.back();
    require_axis(axis_, last.shape);
    int64_t total = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = inputs[i].shape;
      require(inputs[i].dtype == last.dtype && shape.rank() == last.shape.rank() &&
                  with_size(shape, axis_, last.shape[axis_]) == last.shape,
              "{} {} cannot be joined to {} {} along axis {}", name_of(inputs[i].dtype), shape, name_of(last.dtype),
              last.shape, axis_);
      require(i >= places_.size() ||
                  (sizes_[i] == shape[axis_] && places_[i] >= 0 && places_[i] <= last.shape[axis_] - shape[axis_]),
              "{} does not fit its place in {}", shape, last.shape);
      total += shape[axis_];
    }
    return {last.dtype, places_.empty() ? with_size(last.shape, axis_, total) : last.shape};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (!places_.empty()) {
      if (inputs.back().data != output.data) copy(queue, output.data, inputs.back().data, output.bytes());
      inputs = inputs.first(places_.size());
    }
    const Steps steps = dense(output.shape).steps;
    int64_t place = 0;
    for (size_t i = 0; i < inputs.size(); place += inputs[i++].shape[axis_]) {
      copy_strided(queue, output.dtype, inputs[i].data,
                   element_at(output, (places_.empty() ? place : places_[i]) * steps[axis_]),
                   loops_between(dense(inputs[i].shape), {inputs[i].shape, steps}));
    }
  }

 private:
  int axis_;
  std::vector<int64_t> places_, sizes_;
};

}  // namespace

std::unique_ptr<Layer> make_slice(NodeReader& node) { return std::make_unique<SliceLayer>(node); }
std::unique_ptr<Layer> make_repeat(NodeReader& node) { return std::make_unique<RepeatLayer>(node); }
std::unique_ptr<Layer> make_pad(NodeReader& node) { return std::make_unique<PadLayer>(node); }
std::unique_ptr<Layer> make_concat(NodeReader& node) { return std::make_unique<ConcatLayer>(node); }

}  // namespace ws
