#include "kernels/matmul/matmul.h"

#include "tests/reference/matmul.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor product(Rig& rig, DType dtype, const Tensor& left, const Tensor& right, bool transposed = false) {
  const View output = rig.output(dtype, matmul_shape({transposed}, left.shape, right.shape));
  rig.reserve_scratch(matmul_scratch_bytes(test_device()));
  const auto view_of = [&](const Tensor& tensor) { return View{rig.input(tensor, dtype).data, dtype, tensor.shape}; };
  matmul(rig.queue(), {transposed}, view_of(left), view_of(right), output);
  return rig.read(output);
}

TEST_CASE("matmul agrees with the reference") {
  const std::pair<Shape, Shape> cases[] = {{{2, 1, 9, 15}, {1, 2, 15, 40}},
                                           {{1, 1, 151, 8}, {1, 1, 8, 67}},
                                           {{1, 2, 3, 264}, {1, 2, 264, 5}},
                                           {{1, 1, 1, 1}, {1, 1, 1, 1}}};
  for (const auto& shapes : cases) {
    for (const bool transposed : {false, true}) {
      const Shape& given = shapes.second;
      INFO(shapes.first.text(), " by ", given.text(), std::string(transposed ? ", transposed" : ""));
      for_each_storage([&](Rig& rig, DType dtype) {
        const Tensor left = random_tensor(shapes.first, 1, dtype);
        const Tensor right =
            random_tensor(transposed ? Shape{given[0], given[1], given[3], given[2]} : given, 2, dtype);
        CHECK(relative_error(product(rig, dtype, left, right, transposed),
                             reference::matmul(left, right, transposed)) <= tolerance(dtype));
      });
    }
  }
}

TEST_CASE("matmul by hand, without depth, and beyond f16") {
  Rig rig(test_device());
  const Tensor square({2, 2}, {1, 2, 3, 4});
  CHECK(product(rig, DType::f32, square, square).values == std::vector<double>{7, 10, 15, 22});
  CHECK(product(rig, DType::f32, Tensor({2, 0}), Tensor({0, 1})).values == std::vector<double>{0, 0});
  CHECK(product(rig, DType::f32, Tensor({0, 2}), square).shape == Shape{0, 2});
  CHECK(product(rig, DType::f16, Tensor({1, 1}, 300), Tensor({1, 1}, 300))[0] == kHalfMax);
  CHECK(rig.overflowed());
  CHECK_FAILS(matmul_shape({}, {2, 3}, {2, 3}), "depths are 3 and 2");
  CHECK_FAILS(matmul_shape({}, {2, 3}, {1, 3, 2}), "expected one rank");
}

}  // namespace
}  // namespace ws::testing
