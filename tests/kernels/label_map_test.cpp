#include "kernels/label_map/label_map.h"

#include "tests/reference/regions.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor run_label_map(Rig& rig, DType dtype, const Tensor& scores, int64_t height, int64_t width, Point step) {
  const View labels = rig.output(DType::u8, {scores.shape[0], height, width});
  label_map(rig.queue(), step, rig.input(scores, dtype), labels);
  return rig.read(labels);
}

TEST_CASE("label_map picks the best of the enlarged scores") {
  struct Example {
    int64_t height, width, classes;
    Point step;
  };
  for (const Example& example :
       {Example{9, 75, 5, {0.3f, 0.0625f}}, Example{2, 3, 256, {1.7f, 1.9f}}, Example{7, 16, 2, {0.5f, 0.31f}}}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor scores = random_tensor({2, 3, 5, example.classes}, 1, dtype);
      const Tensor labels = run_label_map(rig, dtype, scores, example.height, example.width, example.step);
      const Tensor enlarged =
          reference::enlarged_scores(scores, example.height, example.width, example.step.y, example.step.x);
      int wrong = 0;
      for (int64_t pixel = 0; pixel < labels.shape.count(); ++pixel) {
        const std::span own(&enlarged.values[pixel * example.classes], example.classes);
        const auto label = static_cast<size_t>(labels[pixel]);
        wrong += label >= own.size() || !(own[label] >= std::ranges::max(own) - 1e-5);
      }
      CHECK(wrong == 0);
    });
  }
}

TEST_CASE("label_map breaks ties downwards, passes over NaN, and refuses too many classes") {
  Rig rig(test_device());
  CHECK(run_label_map(rig, DType::f32, Tensor({1, 1, 1, 4}, {NAN, 1, 2, 2}), 1, 2, {1, 1}).values ==
        std::vector<double>{2, 2});
  CHECK_FAILS(run_label_map(rig, DType::f32, Tensor({1, 1, 1, 257}), 1, 1, {1, 1}), "1 to 256 classes");
}

}  // namespace
}  // namespace ws::testing
