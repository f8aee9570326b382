#include "kernels/lstm/lstm.h"

#include "layers/table.h"

namespace ws {
namespace {

// Inputs: the gates; with "lengths", those; if packed, lengths and starts; with "initial_h" and "initial_c", those.
// Outputs: every step's h; with "final_state", the last h and c.
class LstmLayer final : public Layer {
 public:
  explicit LstmLayer(NodeReader& node)
      : layout_(node.choice<LstmLayout>("layout", {"time_major", "batch_major", "packed"})),
        has_final_state_(node.integer("final_state", 0) != 0),
        weights_(pack_lstm(node.device(), node.dtype(),
                           node.choice<LstmDirection>("direction", {"forward", "reverse", "bidirectional"}),
                           node.weight("weight"))) {
    int inputs = 1;
    const auto place = [&](bool present) { return present ? inputs++ : -1; };
    lengths_ = place(node.integer("lengths", 0) != 0 || layout_ == LstmLayout::packed);
    starts_ = place(layout_ == LstmLayout::packed);
    initial_h_ = place(node.integer("initial_h", 0) != 0);
    initial_c_ = place(node.integer("initial_c", 0) != 0);
    node.require_inputs(inputs);
  }

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const override {
    std::vector<TensorType> types{{weights_.dtype, lstm_output_shape(weights_, inputs[0].shape)}};
    if (has_final_state_) types.resize(3, {weights_.dtype, lstm_state_shape(weights_, layout_, batch(inputs))});
    return types;
  }

  size_t scratch_bytes(const Device&, std::span<const TensorType> inputs) const override {
    return lstm_scratch_bytes(weights_, batch(inputs));
  }

  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const override {
    const auto input = [&](int place) { return place >= 0 ? inputs[place] : View{}; };
    lstm(queue, weights_, layout_,
         {inputs[0], input(lengths_), input(starts_), input(initial_h_), input(initial_c_), outputs[0],
          has_final_state_ ? outputs[1] : View{}, has_final_state_ ? outputs[2] : View{}});
  }

 private:
  int64_t batch(std::span<const TensorType> inputs) const {
    return lstm_batch(layout_, inputs[0].shape, lengths_ >= 0 ? inputs[lengths_].shape : Shape{});
  }

  LstmLayout layout_;
  bool has_final_state_;
  LstmWeights weights_;
  int lengths_, starts_, initial_h_, initial_c_;
};

}  // namespace

std::unique_ptr<Layer> make_lstm(NodeReader& node) { return std::make_unique<LstmLayer>(node); }

}  // namespace ws
