#include "kernels/crow/crow.h"

#include "layers/table.h"

namespace ws {
namespace {

class CrowLayer final : public SingleOutputLayer {
 public:
  explicit CrowLayer(NodeReader& node) : params_(node.op() == "crow" ? CrowParams{} : kSumPooling) {
    node.require_inputs(1);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const MapSize map = map_size("features", inputs[0].shape);
    return {DType::f32, {map.batch, map.channels}};
  }

  size_t scratch_bytes(const Device& device, std::span<const TensorType> inputs) const override {
    return crow_scratch_bytes(device, inputs[0].shape);
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    crow(queue, params_, inputs[0], output);
  }

 private:
  CrowParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_crow(NodeReader& node) { return std::make_unique<CrowLayer>(node); }

}  // namespace ws
