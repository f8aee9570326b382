#include "kernels/ctc/decode.h"
#include "kernels/ctc/loss.h"
#include "layers/table.h"

namespace ws {
namespace {

// The first input is the scores, [batch, frames, classes], and with "lengths" the last is each sample's frames.
struct CtcAttributes {
  CtcAttributes(NodeReader& node, size_t other_inputs)
      : params{node.choice<CtcScores>("scores", {"log_probabilities", "logits"}), CtcLayout::batch_first,
               node.integer("blank", 0)},
        has_lengths(node.integer("lengths", 0) != 0) {
    node.require_inputs(1 + other_inputs + has_lengths);
  }

  CtcInput input(std::span<const View> inputs) const { return {inputs[0], has_lengths ? inputs.back() : View{}}; }

  CtcParams params;
  bool has_lengths;
};

// The other inputs: labels [batch, width], and their lengths.
class CtcLossLayer final : public SingleOutputLayer {
 public:
  explicit CtcLossLayer(NodeReader& node) : ctc_(node, 2), zero_infinity_(node.integer("zero_infinity", 0) != 0) {}

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {DType::f32, {inputs[0].shape[0]}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return ctc_loss_scratch_bytes(device, ctc_.params, inputs[0].shape, inputs[1].shape.back());
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    ctc_loss(queue, ctc_.params, ctc_.input(inputs), {inputs[1], inputs[2], inputs[1].shape.back()},
             {output, {}, zero_infinity_});
  }

 private:
  CtcAttributes ctc_;
  bool zero_infinity_;
};

// Outputs: labels, their lengths, and log-probabilities.
class CtcDecodeLayer final : public Layer {
 public:
  explicit CtcDecodeLayer(NodeReader& node)
      : ctc_(node, 0),
        greedy_(node.op() == "ctc_greedy"),
        width_(greedy_ ? 1 : node.integer("width", 1)),
        best_(greedy_ ? 1 : node.integer("best", 1)) {}

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    const int64_t batch = inputs[0].shape[0], frames = inputs[0].shape[1];
    const Shape results = greedy_ ? Shape{batch} : Shape{batch, best_};
    return {{DType::i64, greedy_ ? Shape{batch, frames} : Shape{batch, best_, frames}},
            {DType::i64, results},
            {DType::f32, results}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return greedy_ ? ctc_greedy_scratch_bytes(device, ctc_.params, inputs[0].shape)
                   : ctc_beam_scratch_bytes(device, ctc_.params, inputs[0].shape, width_);
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    const CtcDecoded results{outputs[0], outputs[1], outputs[2]};
    if (greedy_) return ctc_greedy(queue, ctc_.params, ctc_.input(inputs), results);
    ctc_beam_search(queue, ctc_.params, width_, ctc_.input(inputs), results);
  }

 private:
  CtcAttributes ctc_;
  bool greedy_;
  int width_, best_;
};

}  // namespace

std::unique_ptr<Layer> make_ctc_loss(NodeReader& node) { return std::make_unique<CtcLossLayer>(node); }
std::unique_ptr<Layer> make_ctc_decode(NodeReader& node) { return std::make_unique<CtcDecodeLayer>(node); }

}  // namespace ws
