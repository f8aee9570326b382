#include "kernels/grid_sample/grid_sample.h"

#include "tests/reference/grid_sample.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor sampled(Rig& rig, DType dtype, const GridSampleParams& params, const Tensor& input, const Tensor& grid) {
  const View output = rig.output(dtype, grid_sample_shape(input.shape, grid.shape));
  grid_sample(rig.queue(), params, rig.input(input, dtype), rig.input(grid), output);
  return rig.read(output);
}

TEST_CASE("grid_sample agrees with the reference") {
  const Tensor grid = random_tensor({2, 3, 5, 2}, 2, DType::f32, 2);
  for (int mode = 0; mode < 18; ++mode) {
    const int filter = mode % 3, border = mode / 3 % 3;
    const GridSampleParams params{static_cast<GridFilter>(filter), static_cast<GridBorder>(border), mode >= 9};
    const reference::GridRule rule{std::array{"linear", "nearest", "cubic"}[filter],
                                   std::array{"zeros", "border", "reflection"}[border], params.align_corners};
    for (const Shape& shape : {Shape{2, 5, 7, 24}, Shape{2, 1, 2, 3}}) {
      INFO("mode ", mode, " on ", shape.text());
      for_each_storage([&](Rig& rig, DType dtype) {
        const Tensor input = random_tensor(shape, 1, dtype);
        CHECK(relative_error(sampled(rig, dtype, params, input, grid), reference::grid_sample(input, grid, rule)) <=
              tolerance(dtype));
      });
    }
  }
}

TEST_CASE("grid_sample at ties and at positions that are not finite") {
  using Values = std::vector<double>;
  Rig rig(test_device());
  const Tensor row({1, 1, 4, 1}, {1, 2, 4, 8});
  const Tensor grid({1, 1, 6, 2}, {-0.5, 0, 0, 0, NAN, 0, INFINITY, 0, -1e30, 0, 1, 0});
  CHECK(sampled(rig, DType::f32, {}, row, grid).values == Values{1.5, 3, 0, 0, 0, 4});
  CHECK(sampled(rig, DType::f32, {GridFilter::nearest, GridBorder::border}, row, grid).values ==
        Values{1, 4, 0, 8, 1, 8});
  CHECK(sampled(rig, DType::f32, {GridFilter::cubic, GridBorder::reflection}, Tensor(row.shape, 1), grid).values ==
        Values{1, 1, 0, 1, 1, 1});
  CHECK_FAILS(grid_sample_shape(row.shape, {2, 1, 1, 2}), "expected [1, height, width, 2]");
}

}  // namespace
}  // namespace ws::testing
