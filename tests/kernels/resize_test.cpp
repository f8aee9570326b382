#include "kernels/resize/resize.h"

#include "tests/reference/resize.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor run_resize(Rig& rig, DType dtype, ResizeMode mode, const Tensor& input, int64_t height, int64_t width) {
  const View output = rig.output(dtype, {input.shape[0], height, width, input.shape[3]});
  resize(rig.queue(), mode, rig.input(input, dtype), output);
  return rig.read(output);
}

TEST_CASE("resize agrees with the reference") {
  const std::pair<ResizeMode, const char*> modes[] = {{ResizeMode::nearest, "nearest"},
                                                      {ResizeMode::bilinear, "bilinear"},
                                                      {ResizeMode::bilinear_align_corners, "align_corners"}};
  const std::pair<Shape, Shape> cases[] = {
      {{2, 4, 5, 24}, {8, 10}}, {{1, 9, 7, 3}, {4, 13}}, {{1, 1, 6, 8}, {3, 1}}, {{0, 2, 2, 8}, {3, 3}}};
  for (const auto& mode : modes) {
    for (const auto& example : cases) {
      INFO(std::string(mode.second), " from ", example.first.text());
      for_each_storage([&](Rig& rig, DType dtype) {
        const Tensor input = random_tensor(example.first, 1, dtype);
        const int64_t height = example.second[0], width = example.second[1];
        CHECK(relative_error(run_resize(rig, dtype, mode.first, input, height, width),
                             reference::resize(input, mode.second, height, width)) <= tolerance(dtype));
      });
    }
  }
}

TEST_CASE("resize gives hand-computed values") {
  Rig rig(test_device());
  const Tensor row({1, 1, 2, 1}, {4, 8});
  CHECK(run_resize(rig, DType::f32, ResizeMode::bilinear, row, 1, 4).values == std::vector<double>{4, 5, 7, 8});
  CHECK(run_resize(rig, DType::f32, ResizeMode::bilinear_align_corners, row, 1, 3).values ==
        std::vector<double>{4, 6, 8});
  CHECK(run_resize(rig, DType::f32, ResizeMode::nearest, row, 1, 3).values == std::vector<double>{4, 4, 8});
  CHECK_FAILS(run_resize(rig, DType::f32, ResizeMode::nearest, Tensor({1, 0, 2, 1}), 1, 3), "at least one pixel");
}

}  // namespace
}  // namespace ws::testing
