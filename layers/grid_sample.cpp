#include "kernels/grid_sample/grid_sample.h"

#include "layers/detection_layers.h"

namespace ws {
namespace {

// Inputs: the map and the grid.
class GridSampleLayer final : public SingleOutputLayer {
 public:
  explicit GridSampleLayer(NodeReader& node)
      : params_{node.choice<GridFilter>("mode", {"linear", "nearest", "cubic"}),
                node.choice<GridBorder>("border", {"zeros", "border", "reflection"}),
                node.integer("align_corners", 0) != 0} {
    node.require_inputs(2);
  }

  TensorType output_type(std::span<const TensorType> inputs) const override {
    return {inputs[0].dtype, grid_sample_shape(inputs[0].shape, inputs[1].shape)};
  }

  void run(const Queue& queue, std::span<const View> inputs, const View& output) const override {
    grid_sample(queue, params_, inputs[0], inputs[1], output);
  }

 private:
  GridSampleParams params_;
};

}  // namespace

std::unique_ptr<Layer> make_grid_sample(NodeReader& node) { return std::make_unique<GridSampleLayer>(node); }

}  // namespace ws
