#include "kernels/resize/resize.h"

#include "tests/reference/resize.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

template <class Mode>
Tensor run_resize(Rig& rig, DType dtype, const Mode& mode, const Tensor& input, int64_t height, int64_t width) {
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

TEST_CASE("resize follows ONNX's modes, and uses scales as they are given") {
  const char* const kCoordinates[] = {"asymmetric",         "half_pixel",    "half_pixel_symmetric",
                                      "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn"};
  const char* const kRoundings[] = {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil", "simple"};
  const char* const kModes[] = {"nearest", "linear", "cubic"};
  const auto check = [&](Rig& rig, DType dtype, const Shape& shape, const ResizeParams& params) {
    const reference::OnnxResize onnx{
        kModes[static_cast<int>(params.interpolation)], kCoordinates[static_cast<int>(params.coordinates)],
        kRoundings[static_cast<int>(params.rounding)], params.cubic_a, params.exclude_outside};
    INFO(onnx.mode, ", ", onnx.coordinates, ", ", onnx.rounding, ", from ", shape.text());
    const Tensor input = random_tensor(shape, 1, dtype);
    const Tensor expected = onnx.along(onnx.along(input, 1, params.scale_y), 2, params.scale_x);
    CHECK(relative_error(run_resize(rig, dtype, params, input, expected.shape[1], expected.shape[2]), expected) <=
          tolerance(dtype));
  };
  Rig rig(test_device());
  for (int i = 0; i < std::ssize(kCoordinates); ++i) {
    const auto coordinates = static_cast<ResizeCoordinates>(i);
    for (int rounding = 0; rounding < std::ssize(kRoundings); ++rounding) {
      check(rig, DType::f32, {1, 8, 5, 2},
            {Interpolation::nearest, coordinates, static_cast<ResizeRounding>(rounding), 0, false, 0.5f, 4});
    }
    check(rig, DType::f32, {2, 5, 7, 1}, {Interpolation::linear, coordinates, {}, 0, false, 0.375f, 1.75f});
    check(rig, DType::f32, {2, 5, 7, 3}, {Interpolation::cubic, coordinates, {}, -0.5f, i < 3, 2.5f, 0.625f});
  }
  for_each_storage([&](Rig& own, DType dtype) {
    check(own, dtype, {2, 3, 4, 24}, {Interpolation::cubic, ResizeCoordinates::half_pixel, {}, -0.75f, false, 2, 2});
  });
  // More than one of the CPU's strips, of pixels and of channels.
  check(rig, DType::f32, {1, 40, 70, 1}, {Interpolation::linear, ResizeCoordinates::half_pixel, {}, 0, false, 2, 4});
  check(rig, DType::f32, {1, 1, 2, 2052}, {Interpolation::linear, ResizeCoordinates::half_pixel, {}, 0, false, 2, 2});
}

TEST_CASE("a cubic overshoot beyond f16 is flagged") {
  Rig rig(test_device());
  run_resize(rig, DType::f16, ResizeParams{Interpolation::cubic}, Tensor({1, 1, 4, 1}, {0, 65504, 65504, 0}), 1, 8);
  CHECK(rig.overflowed());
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
