#include "kernels/reduce/reduce.h"

#include "kernels/softmax/softmax.h"
#include "tests/reference/tensors.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

const std::string kModes[] = {"sum", "mean", "product", "max", "min", "first_max", "last_max", "first_min", "last_min"};

Tensor reduce_middle(Rig& rig, size_t mode, const Tensor& input, DType dtype) {
  const ReduceParams params{static_cast<Reduction>(mode), 1, 2};
  const View output = rig.output(reduced_type(params.reduction, dtype), reduced_shape(params, input.shape));
  reduce(rig.queue(), params, rig.input(input, dtype), output);
  return rig.read(output);
}

TEST_CASE("reductions agree with the reference, ties included") {
  for (const Shape& shape : {Shape{3, 5, 1}, Shape{2, 4500, 1}, Shape{2, 9, 19}, Shape{1, 600, 3}, Shape{2, 1, 2}}) {
    for (size_t mode = 0; mode < std::size(kModes); ++mode) {
      if (kModes[mode] == "product" && shape[1] > 9) continue;
      Tensor input = random_tensor(shape, 3);
      for (double& value : input.values) value = std::round(value);
      const Tensor expected = reference::tabulate_any({shape[0], 1, shape[2]}, [&](const reference::Index& index) {
        return reference::reduce(kModes[mode], reference::line_through(input, index, 1));
      });
      for (const DType dtype : {DType::f32, DType::f16, DType::i64}) {
        if (dtype == DType::i64 && kModes[mode] == "mean") continue;
        INFO(shape.text(), " ", kModes[mode], " ", std::string(name_of(dtype)));
        Rig rig(test_device());
        const Tensor actual = reduce_middle(rig, mode, input, dtype);
        CHECK((kModes[mode] == "mean" ? relative_error(actual, expected) <= tolerance(dtype)
                                      : actual.values == expected.values));
      }
    }
  }
}

TEST_CASE("a NaN wins an extreme, and an empty sum is 0") {
  Rig rig(test_device());
  for (const int64_t inner : {1, 2}) {
    Tensor input({1, 40, inner}, 1);
    input[21 * inner] = NAN;
    CHECK(std::isnan(reduce_middle(rig, 3, input, DType::f32)[0]));
    CHECK(reduce_middle(rig, 7, input, DType::f32)[0] == 21);
  }
  const View output = rig.output(DType::f32, {2, 1});
  reduce(rig.queue(), {Reduction::sum, 1, 2}, {output.data, DType::f32, {2, 0}}, output);
  CHECK(rig.read(output).values == std::vector<double>{0, 0});
  CHECK_FAILS(reduced_shape({Reduction::first_max, 0, 1}, {0}), "no place to find");
}

TEST_CASE("softmax agrees with the reference") {
  for (const Shape& shape : {Shape{9, 2}, Shape{3, 16}, Shape{2, 2, 301}, Shape{1, 1}}) {
    for (const SoftmaxForm form : {SoftmaxForm::probabilities, SoftmaxForm::logarithms}) {
      for_each_storage([&](Rig& rig, DType dtype) {
        Tensor input = random_tensor(shape, 1, dtype, 4);
        input[0] = 1024;  // Its exponential would overflow.
        const Tensor expected = reference::softmax(input, form == SoftmaxForm::logarithms);
        const View values = rig.input(input, dtype), wide = rig.output(DType::f32, shape);
        softmax(rig.queue(), form, values, wide);
        CHECK(relative_error(rig.read(wide), expected) <= tolerance(DType::f32));
        softmax(rig.queue(), form, values, values);
        CHECK(relative_error(rig.read(values), expected) <= tolerance(dtype));
      });
    }
  }
}

}  // namespace
}  // namespace ws::testing
