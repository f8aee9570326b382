#include "kernels/pool/pool.h"

#include "tests/reference/pool.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

Tensor run_pool(Rig& rig, DType dtype, const PoolParams& params, const Tensor& input) {
  const View output = rig.output(dtype, pool_shape(params, input.shape));
  pool(rig.queue(), params, rig.input(input, dtype), output);
  return rig.read(output);
}

TEST_CASE("pool agrees with the reference") {
  const std::pair<Shape, Window> cases[] = {
      {{2, 8, 9, 72}, square_window(3, 2, 1)},    {{1, 7, 5, 3}, square_window(2, 2)},
      {{1, 5, 5, 8}, square_window(2, 2, 1)},     {{1, 9, 10, 5}, {{3, 2, 2, 0, 2}, {2, 3, 1, 1, 0}}},
      {{1, 2, 2, 8}, square_window(1, 1, 1)},     {{2, 4, 31, 20}, square_window(3, 2, 1)},
      {{1, 3, 12, 8}, square_window(2, 1, 1, 2)}, {{0, 4, 4, 8}, square_window(2)}};
  for (const auto& example : cases) {
    for (const PoolMode mode : {PoolMode::max, PoolMode::average, PoolMode::average_with_padding}) {
      for (const Rounding rounding : {Rounding::down, Rounding::up}) {
        INFO(example.first.text(), ", mode ", mode, ", rounding ", rounding);
        const Window& window = example.second;
        const reference::Pool expected{reference_axis(window.y), reference_axis(window.x), mode == PoolMode::max,
                                       mode == PoolMode::average_with_padding, rounding == Rounding::up};
        for_each_storage([&](Rig& rig, DType dtype) {
          const Tensor input = random_tensor(example.first, 1, dtype);
          CHECK(relative_error(run_pool(rig, dtype, {mode, window, rounding}, input), expected(input)) <=
                (mode == PoolMode::max ? 0 : tolerance(dtype)));
        });
      }
    }
  }
}

TEST_CASE("pool pads automatically, and a maximum may be minus infinity") {
  Rig rig(test_device());
  const Tensor line({1, 1, 5, 1}, {-INFINITY, -INFINITY, 3, 1, 2});
  const auto pooled = [&](Padding padding) {
    return run_pool(rig, DType::f32, {PoolMode::max, {{}, {2, 2}}, Rounding::down, padding}, line).values;
  };
  CHECK(pooled(Padding::same_upper) == std::vector<double>{-INFINITY, 3, 2});
  CHECK(pooled(Padding::same_lower) == std::vector<double>{-INFINITY, 3, 2});
  CHECK(run_pool(rig, DType::f32, {PoolMode::average_with_padding, {{}, {2, 2}}, Rounding::down, Padding::same_lower},
                 Tensor({1, 1, 3, 1}, {2, 4, 8}))
            .values == std::vector<double>{1, 6});
}

TEST_CASE("padding never wins a maximum, and NaN always does") {
  for_each_storage([](Rig& rig, DType dtype) {
    const Tensor result =
        run_pool(rig, dtype, {PoolMode::max, {{}, {2, 1, 1, 1, 0}}}, Tensor({1, 1, 4, 1}, {-3, -5, NAN, 7}));
    CHECK(result[0] == -3);
    CHECK(result[1] == -3);
    CHECK(std::isnan(result[2]));
    CHECK(std::isnan(result[3]));
  });
}

}  // namespace
}  // namespace ws::testing
