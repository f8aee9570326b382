#include "kernels/word_strip/word_strip.h"
#include "layers/table.h"

namespace ws {
namespace {

// Inputs: a strip of words, their lengths and their starts.
class WordGapsLayer final : public SingleOutputLayer {
 public:
  explicit WordGapsLayer(NodeReader& node) { node.require_inputs(3); }

  TensorType output_type(std::span<const TensorType> inputs) const override { return inputs[0]; }

  int reusable_input() const override { return 0; }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    if (output.data != inputs[0].data) copy(queue, output.data, inputs[0].data, output.bytes());
    clear_word_gaps(queue, inputs[1], inputs[2], output);
  }
};

}  // namespace

std::unique_ptr<Layer> make_word_gaps(NodeReader& node) { return std::make_unique<WordGapsLayer>(node); }

}  // namespace ws
