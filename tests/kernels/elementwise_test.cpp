#include "kernels/elementwise/elementwise.h"

#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("elementwise agrees with the reference") {
  struct Case {
    Shape shape;
    ElementwiseParams params;
    bool affine, other;
  };
  const Case cases[] = {{{2, 3, 5, 8}, {Combine::add, Activation::relu}, false, true},
                        {{7, 19}, {Combine::subtract, Activation::relu6}, true, true},
                        {{1500, 24}, {Combine::multiply}, true, true},
                        {{33}, {Combine::add, Activation::sigmoid}, false, false},
                        {{0, 4}, {}, true, false}};
  for (const Case& example : cases) {
    INFO(example.shape.text());
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor input = random_tensor(example.shape, 1, dtype, 5);
      const Tensor other = example.other ? random_tensor(example.shape, 2, dtype) : Tensor();
      const Tensor scale = example.affine ? random_tensor({example.shape.back()}, 3) : Tensor();
      const Tensor shift = example.affine ? random_tensor({example.shape.back()}, 4) : Tensor();
      const View output = rig.output(dtype, example.shape);
      elementwise(rig.queue(), example.params,
                  {rig.input(input, dtype), rig.input(scale), rig.input(shift), rig.input(other, dtype), output});
      const Tensor expected =
          reference::elementwise(input, scale, shift, "+-*"[static_cast<int>(example.params.combine)], other,
                                 activation_name(example.params.activation));
      CHECK(relative_error(rig.read(output), expected) <= tolerance(dtype));
      CHECK_FALSE(rig.overflowed());
    });
  }
}

TEST_CASE("sigmoid saturates cleanly, in place") {
  Rig rig(test_device());
  const View values = rig.input(Tensor({5}, {-1e30, -200, 0, 200, INFINITY}));
  elementwise(rig.queue(), {.activation = Activation::sigmoid}, {.input = values, .output = values});
  CHECK(relative_error(rig.read(values), Tensor({5}, {0, 0, 0.5, 1, 1})) <= 1e-7);
}

TEST_CASE("an f16 product that overflows is flagged and saturated") {
  Rig rig(test_device());
  const View values = rig.input(Tensor({3}, {2, 300, -1}), DType::f16);
  elementwise(rig.queue(), {Combine::multiply}, {.input = values, .other = values, .output = values});
  CHECK(rig.read(values).values == std::vector<double>{4, 65504, 1});
  CHECK(rig.overflowed());
}

}  // namespace
}  // namespace ws::testing
