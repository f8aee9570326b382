#include <numbers>
#include <numeric>

#include "tests/support/roi_cases.h"

namespace ws::testing {
namespace {

constexpr Layout kFirst = Layout::channels_first;

void check_against_reference(Rig& rig, DType dtype, const RoiCase& example) {
  const RoiParams& params = example.params;
  const reference::Roi data = seeded_roi(example, dtype);
  const Tensor expected = data.forward(), incoming = random_tensor(expected.shape, 3, dtype);
  CHECK(relative_error(RoiCall(rig, params, data, dtype).forward(), laid_out(expected, params.result_layout)) <=
        (is_max_pool(params.op) ? 0 : tolerance(dtype)));
  for_each_backward_mode(params, [&](const RoiParams& mode) {
    const auto ours = RoiCall(rig, mode, data, dtype).backward(incoming), theirs = data.backward(incoming);
    CHECK(relative_error(ours.features, laid_out(theirs.features, params.feature_layout)) <= tolerance(dtype));
    CHECK(relative_error(ours.offsets, laid_out(theirs.offsets, params.offset_layout)) <= tolerance(DType::f32));
  });
  CHECK(!rig.overflowed());
}

TEST_CASE("RoI operators agree with the reference in every type") {
  for_each_roi_op([](RoiOp op) {
    for_each_storage([&](Rig& rig, DType dtype) {
      check_against_reference(rig, dtype, {{op, 2, 3, 0.5f, 2}, {2, 6, 7, 16}, 5, {1, 7, 1}, {2, 3, 2}});
    });
  });
}

TEST_CASE("RoI operators agree with the reference across shapes, options and layouts") {
  const RoiCase cases[] = {
      // Adaptive grids; boxes that are upside down, tiny or outside; more RoIs than a warp has lanes.
      {{.height = 2, .width = 2, .spatial_scale = 0.25f}, {2, 11, 19, 3}, 40, {-3, 12, 4}, {1, 2, 3}},
      {{.height = 3, .width = 2, .sampling_ratio = 3, .offset_scale = 0.3f}, {1, 9, 8, 1}, 12, {-4, 9, 3}},
      {{.height = 6, .width = 7, .aligned = false, .group_size = 3, .clockwise = true}, {1, 10, 9, 2}, 4, {0, 9}},
      // Every width of a run of channels, and a class that straddles two threads' shares.
      {{.height = 2, .width = 1, .group_size = 1}, {1, 5, 4, 309}, 3, {1, 5}, {2, 1, 3}},
      // Grids so large that only part of them is visited.
      {{.height = 1, .width = 2}, {1, 5, 6, 2}, 4, {40, 90, 10}},
      {{.height = 2, .width = 2, .sampling_ratio = 2}, {3, 1, 1, 4}, 9, {0, 3, 1}},
      {{.height = 5,
        .width = 4,
        .group_size = 2,
        .feature_layout = kFirst,
        .result_layout = kFirst,
        .offset_layout = kFirst},
       {2, 6, 7, 38},
       4,
       {1, 6},
       {3, 2, 2}},
      {{.height = 2, .width = 3, .result_layout = kFirst}, {1, 5, 6, 5}, 3, {1, 6}}};
  for (RoiCase example : cases) {
    INFO(example.planes.text());
    for_each_roi_op([&](RoiOp op) {
      example.params.op = op;
      Rig rig(test_device());
      check_against_reference(rig, DType::f32, example);
      if (example.params.feature_layout == kFirst) check_against_reference(rig, DType::f16, example);
    });
  }
}

TEST_CASE("position-sensitive operators give the same with any number of threads") {
  if (test_device().is_cuda()) return;
  for (const Layout layout : {Layout::channels_last, kFirst}) {
    for (const int threads : {1, 5, 32}) {
      Rig rig(cpu_device(threads));
      const RoiParams params{
          .op = RoiOp::deform_ps_pool, .height = 4, .width = 7, .group_size = 3, .feature_layout = layout};
      check_against_reference(rig, DType::f32, {params, {2, 6, 7, 36}, 7, {1, 6}, {2, 2, 2}});
    }
  }
}

TEST_CASE("the RoI reference's gradients are its finite differences") {
  for_each_roi_op([](RoiOp op) {
    if (is_max_align(op)) return;
    reference::Roi data = seeded_roi({{op, 2, 3, 0.5f, 2, true, 2}, {1, 4, 5, 2}, 4, {1, 5, 1}, {2, 2, 2}});
    const Tensor incoming = random_tensor(data.output_shape(), 3);
    const auto differences = [&](Tensor& input) {
      constexpr double kStep = 1e-6;
      Tensor result = input;
      for (size_t i = 0; i < input.values.size(); ++i) {
        const auto loss_at = [&](double step) {
          const double kept = std::exchange(input.values[i], input.values[i] + step);
          const Tensor output = data.forward();
          input.values[i] = kept;
          return std::inner_product(output.values.begin(), output.values.end(), incoming.values.begin(), 0.0);
        };
        result.values[i] = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      }
      return result;
    };
    const auto gradients = data.backward(incoming);
    CHECK(!all_zero(gradients.features));
    CHECK(relative_error(gradients.features, differences(data.features)) <= 1e-6);
    CHECK(relative_error(gradients.offsets, differences(data.offsets)) <= 1e-6);
  });
}

// Holds the library and the reference to values that were worked out on paper.
void check_values(const RoiParams& params, const Tensor& features, const std::vector<double>& roi,
                  const std::vector<double>& values, const Tensor& offsets = {}) {
  const reference::Roi data = roi_reference(params, features, one_roi(roi), offsets);
  INFO(data.op, " should start with ", values[0]);
  REQUIRE(std::ssize(values) == data.output_shape().count());
  const Tensor expected(data.output_shape(), values);
  CHECK(relative_error(data.forward(), expected) <= 1e-6);
  CHECK(relative_error(pooled(params, features, data.rois, offsets), expected) <= 1e-6);
}

TEST_CASE("RoI pooling gives worked values") {
  const Tensor map = counting({1, 8, 8, 1}), small = counting({1, 4, 4, 1});
  check_values({RoiOp::max_pool, 2, 2}, map, {0, 0, 0, 3, 3}, {10, 12, 26, 28});
  check_values({RoiOp::max_pool}, map, {0, 0, 0, 2.4, 0}, {3});
  check_values({RoiOp::max_pool_mmcv}, map, {0, 0, 0, 2.4, 0}, {4});
  // In fp32, 7 * (57 / 7) is just over 57, so the last bin takes a 58th column.
  check_values({RoiOp::max_pool, 1, 7}, counting({1, 1, 60, 1}), {0, 0, 0, 56, 0}, {9, 17, 25, 33, 41, 49, 58});
  check_values({RoiOp::ps_pool}, small, {0, 0, 0, 4, 4}, {8.5});
  check_values({RoiOp::ps_pool_torchvision}, small, {0, 0, 0, 4, 4}, {6});
  // Bin (i, j) is pixel (i, j), and reads channels 2i + j and 4 + 2i + j of its 8.
  check_values({RoiOp::ps_pool, 2, 2}, counting({1, 2, 2, 8}), {0, 0, 0, 1, 1}, {1, 5, 10, 14, 19, 23, 28, 32});
}

TEST_CASE("RoIAlign gives worked values") {
  const Tensor ones({1, 2, 2, 1}, 1), row({1, 1, 2, 1}, {4, 8});
  check_values({RoiOp::align_max, 1, 1, 1, 1}, ones, {0, 0, 0, 2, 2}, {1});
  check_values({RoiOp::align_max_corner, 1, 1, 1, 1}, ones, {0, 0, 0, 2, 2}, {0.25});
  // Samples at x = -1.5, -1, ..., 2.5.
  check_values({RoiOp::align, 1, 9, 1, 1}, row, {0, -1.25, 0, 3.25, 1}, {0, 4, 4, 4, 6, 8, 8, 8, 0});
  // With zero padding, at x = -0.75, 0.25, 1.25 and 2.25.
  check_values({RoiOp::rotate, 1, 6}, row, {0, 1.25, 0.5, 4, 1, 0}, {1, 5, 6, 0, 0, 0});
  for (const RoiOp op : {RoiOp::align, RoiOp::align_max, RoiOp::ps_align})
    check_values({op}, ones, {0, 1, 1, 1, 1}, {0});
}

TEST_CASE("deformable RoI pooling gives worked values") {
  const Tensor map = counting({1, 4, 4, 1}), right({1, 1, 1, 2}, {1, 0}), down({1, 1, 1, 2}, {0, 1});
  // One sample at (0.5, 0.5), which an offset of 1 moves by a pixel.
  const RoiParams mmcv{.op = RoiOp::deform_pool, .sampling_ratio = 1, .offset_scale = 0.5f};
  check_values(mmcv, map, {0, 0, 0, 2, 2}, {3.5});
  check_values(mmcv, map, {0, 0, 0, 2, 2}, {4.5}, right);
  check_values(mmcv, map, {0, 0, 0, 2, 2}, {7.5}, down);
  // Samples at -0.5, which is clamped, and 1.5 along each axis. Moved by 3, the second leaves the mean.
  const RoiParams paper{.op = RoiOp::deform_ps_pool, .sampling_ratio = 2, .offset_scale = 0.75f};
  check_values(paper, map, {0, 0, 0, 3, 3}, {4.75});
  check_values(paper, map, {0, 0, 0, 3, 3}, {6.5}, right);
}

TEST_CASE("an offset's gradient is the derivative from the right, and 0 where the sample is clamped") {
  const RoiParams params{.op = RoiOp::deform_pool, .height = 1, .width = 4, .sampling_ratio = 1, .offset_scale = 0.25f};
  Rig rig(test_device());
  // Samples at x = -1, 0, 1 and 2.
  RoiCall call(rig, params,
               roi_reference(params, Tensor({1, 1, 3, 1}, {1, 4, 9}), one_roi({0, -1, 0, 3, 1}), Tensor({1, 1, 4, 2})));
  CHECK(call.backward(Tensor({1, 1, 4, 1}, 1)).offsets.values == std::vector<double>{0, 0, 3, 0, 5, 0, 0, 0});
}

TEST_CASE("a positive angle turns a RoI counter-clockwise") {
  const Tensor map = counting({1, 3, 3, 1});
  const std::vector<double> upward{0, 1.5, 1.5, 3, 1, std::numbers::pi / 2};
  check_values({RoiOp::align_rotated, 1, 3, 1, 1}, map, upward, {8, 5, 2});
  check_values({.op = RoiOp::align_rotated, .width = 3, .clockwise = true}, map, upward, {2, 5, 8});
  check_values({RoiOp::rotate, 1, 5}, map, upward, {8, 5, 2, 0, 0});
}

TEST_CASE("RoIRotate reports the columns that each box fills") {
  const RoiParams params{RoiOp::rotate, 8, 20};
  const Tensor rois({5, 6},
                    {0, 4, 4, 4, 2, 0, 0, 4, 4, 2.1, 2, 1, 0, 4, 4, 90, 1, 0, 0, 4, 4, 0.01, 9, 0, 0, 4, 4, 3, 0, 0});
  Rig rig(test_device());
  const RoiCall call(rig, params, roi_reference(params, Tensor({1, 8, 8, 1}, 1), rois));
  call.launch();
  CHECK(rig.read(call.widths).values == std::vector<double>{16, 9, 20, 1, 0});
}

}  // namespace
}  // namespace ws::testing
