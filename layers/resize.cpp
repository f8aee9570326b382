#include "kernels/resize/resize.h"

#include "layers/map_layers.h"

namespace ws {
namespace {

class ResizeLayer final : public SingleOutputLayer {
 public:
  explicit ResizeLayer(NodeReader& node)
      : mode_(node.choice<ResizeMode>("mode", {"nearest", "bilinear", "bilinear_align_corners"})),
        scales_(node.integers("scales", {1, 1})) {
    node.require_inputs(1);
    require(scales_[0] > 0 && scales_[1] > 0, "scales are {} and {}, expected at least 1", scales_[0], scales_[1]);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    const MapSize map = map_size("input", inputs[0].shape);
    return {inputs[0].dtype,
            {map.batch, int64_t{map.height} * scales_[0], int64_t{map.width} * scales_[1], map.channels}};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    resize(queue, mode_, inputs[0], output);
  }

 private:
  ResizeMode mode_;
  std::vector<int> scales_;
};

}  // namespace

std::unique_ptr<Layer> make_resize(NodeReader& node) { return std::make_unique<ResizeLayer>(node); }

}  // namespace ws
