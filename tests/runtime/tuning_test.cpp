#include "tests/support/models.h"

namespace ws::testing {
namespace {

std::vector<int64_t> tuned_widths;

class TunedLayer final : public SingleOutputLayer {
 public:
  TensorType output_type(std::span<const TensorType> inputs) const override { return inputs[0]; }
  void tune(std::span<const View> inputs) const override { tuned_widths.push_back(inputs[0].shape[2]); }
  void run(const Queue&, std::span<const View>, const View&) const override {}
};

TEST_CASE("layers are tuned by prepare and by a blocking run, and never by enqueue") {
  ModelFile model;
  model.graph = {{{"x", std::vector<int64_t>(4, GraphInput::kAnySize)}}, {{"y", "tuned", {"x"}, {"y"}}}, {"y"}};
  const LayerTable table{
      {"tuned", [](NodeReader&) -> std::unique_ptr<Layer> { return std::make_unique<TunedLayer>(); }}};
  Context context(std::make_shared<Model>(model, table, test_device(), DType::f32), model.graph, {});
  const auto job = [](int64_t width) {
    const auto nothing = [](const Queue&, std::span<const View>) {};
    return Job{RunSize{{Shape{1, 1, width, 1}}}, nothing, nothing};
  };
  const Rig rig(test_device());
  context.prepare(job(9).size, {});
  context.enqueue(job(8), rig.queue().stream, nullptr);
  context.run(job(7));
  CHECK(tuned_widths == std::vector<int64_t>{9, 7});
}

}  // namespace
}  // namespace ws::testing
