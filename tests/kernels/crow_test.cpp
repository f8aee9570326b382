#include "kernels/crow/crow.h"

#include "tests/reference/retrieval.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor run_crow(Rig& rig, DType dtype, const CrowParams& params, const Tensor& features) {
  const View output = rig.output(DType::f32, {features.shape[0], features.shape[3]});
  rig.reserve_scratch(crow_scratch_bytes(test_device(), features.shape));
  crow(rig.queue(), params, rig.input(features, dtype), output);
  return rig.read(output);
}

TEST_CASE("crow and sum-pooling agree with the reference") {
  for (const Shape& shape :
       {Shape{2, 5, 7, 72}, Shape{1, 41, 43, 5}, Shape{1, 2, 3, 2056}, Shape{0, 2, 2, 8}, Shape{1, 0, 2, 8}}) {
    for (const CrowParams params : {CrowParams{}, CrowParams{true, false}, CrowParams{false, true}, kSumPooling}) {
      INFO(shape.text(), ", spatial ", params.spatial_weights, ", channel ", params.channel_weights);
      for_each_storage([&](Rig& rig, DType dtype) {
        Tensor features = random_tensor(shape, 1, dtype);
        // Rectified, with one channel that never fires.
        for (int64_t i = 0; i < shape.count(); ++i) features[i] = i % shape[3] == 1 ? 0 : std::max(features[i], 0.0);
        CHECK(relative_error(run_crow(rig, dtype, params, features),
                             reference::crow(features, params.spatial_weights, params.channel_weights)) <=
              tolerance(DType::f32));
      });
    }
  }
}

TEST_CASE("crow gives hand-computed values") {
  Rig rig(test_device());
  // Responses 3 and 4 have norm 5; the channels fire twice and once.
  const Tensor expected({1, 2},
                        {std::log(1.5) * (3 * std::sqrt(0.6) + std::sqrt(0.8)), std::log(3.0) * 3 * std::sqrt(0.8)});
  CHECK(relative_error(run_crow(rig, DType::f32, {}, Tensor({1, 1, 2, 2}, {3, 0, 1, 3})), expected) <= 1e-6);
  CHECK(run_crow(rig, DType::f32, {}, Tensor({1, 2, 2, 3})).values == std::vector<double>(3));
}

TEST_CASE("a negative response gives its pixel no weight") {
  Rig rig(test_device());
  const Tensor features = random_tensor({1, 4, 4, 16}, 1);
  CHECK(relative_error(run_crow(rig, DType::f32, {}, features), reference::crow(features, true, true)) <=
        tolerance(DType::f32));
}

}  // namespace
}  // namespace ws::testing
