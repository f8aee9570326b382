#include "layers/table.h"
#include "tests/support/hopper_gpu.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

TEST_CASE("hopper: a whole ResNet agrees with the sm_80 path, also when replayed from a graph") {
  const HopperGpu gpu;
  if (gpu.missing()) return;
  const ModelFile model = optimized(small_resnet());
  const Tensor image = random_tensor({1, 3, 33, 31}, 1);
  const auto context_on = [&](bool hopper) {
    Device device = gpu.device();
    device.hopper = hopper;
    return Context(std::make_shared<Model>(model, layer_table(), device, DType::f16), model.graph, {});
  };
  Context usual = context_on(false), hopper = context_on(true);
  const Tensor first = run_model(hopper, {image})[0];
  // The two add in different orders, so a rounding may differ in each of twenty layers.
  CHECK(relative_error(first, run_model(usual, {image})[0]) <= 4 * tolerance(DType::f16));
  CHECK(run_model(hopper, {image})[0].values == first.values);
}

}  // namespace
}  // namespace ws::testing
