#include "kernels/formula/formula.h"

#include "tests/reference/tensors.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using reference::element_at;
using reference::Index;

void run(Rig& rig, const std::string& steps, const std::vector<View>& inputs, const View& output,
         bool integers = false) {
  std::vector<FormulaInput> operands;
  operands.reserve(inputs.size());
  for (const View& input : inputs) operands.push_back({input.data, input.dtype, dense(input.shape)});
  evaluate(rig.queue(), compile(parse_formula(steps), inputs.size(), integers), operands, output);
}

Tensor result_of(Rig& rig, const std::string& steps, const std::vector<View>& inputs, DType dtype,
                 bool integers = false) {
  const View output = rig.output(dtype, inputs[0].shape);
  run(rig, steps, inputs, output, integers);
  return rig.read(output);
}

TEST_CASE("each operation of a formula agrees with the reference") {
  for (const Shape& shape : {Shape{48}, Shape{37}}) {
    for (size_t op = 0; op < std::size(kOperationNames); ++op) {
      const std::string name(kOperationNames[op]);
      INFO(name);
      Tensor a = random_tensor(shape, 1, DType::f32, 3), b = random_tensor(shape, 2), c = random_tensor(shape, 3);
      const bool is_positive = name == "sqrt" || name == "log" || name == "power";
      a[0] = b[0] = 2.5;
      a[1] = is_positive ? 1 : 0;
      for (double& value : a.values) value = is_positive ? std::abs(value) : value;
      const Tensor expected = reference::tabulate_any(
          shape, [&](const Index& i) { return reference::operation(name, a[i[0]], b[i[0]], c[i[0]]); });
      Rig rig(test_device());
      const std::string steps =
          name + std::string(" x0 x1 x2").substr(0, size_t{3} * operand_count(static_cast<Operation>(op)));
      CHECK(relative_error(result_of(rig, steps, {rig.input(a), rig.input(b), rig.input(c)}, DType::f32), expected) <=
            2e-6);
    }
  }
}

TEST_CASE("a chain broadcasts its operands, in any mix of types") {
  const std::vector<std::array<Shape, 3>> cases{{{{2, 5, 7, 8}, {8}, {2, 1, 1, 8}}},
                                                {{{3, 70, 3}, {3, 1, 3}, {70, 1}}},
                                                {{{2, 1030}, {2, 1}, {1030}}},
                                                {{{4, 1, 16}, {1, 5, 1}, {}}},
                                                {{{2, 3, 1, 2, 1, 2}, {2, 1, 3, 1}, {3, 1, 1, 1, 2}}},
                                                {{{}, {}, {}}}};
  for (const auto& shapes : cases) {
    INFO(shapes[0].text());
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor x = random_tensor(shapes[0], 1, dtype), scale = random_tensor(shapes[1], 2);
      const Tensor shift = random_tensor(shapes[2], 3, DType::f16);
      const View output = rig.output(dtype, broadcast_shape(broadcast_shape(shapes[0], shapes[1]), shapes[2]));
      run(rig, "multiply_add x0 x1 x2; relu t0; multiply t0 -0.25; add t1 t2",
          {rig.input(x, dtype), rig.input(scale), rig.input(shift, DType::f16)}, output);
      const Tensor expected = reference::tabulate_any(output.shape, [&](const Index& i) {
        const double sum = element_at(x, i) * element_at(scale, i) + element_at(shift, i);
        return std::max(sum, 0.0) - sum / 4;
      });
      CHECK(relative_error(rig.read(output), expected) <= tolerance(dtype));
    });
  }
}

TEST_CASE("integer formulas truncate, and survive a zero divisor") {
  Rig rig(test_device());
  const std::vector<View> inputs{rig.input(Tensor({5}, {7, -7, 7, -7, 1 << 30}), DType::i64),
                                 rig.input(Tensor({5}, {2, 2, -2, 0, -1}), DType::i64)};
  const auto values = [&](const std::string& steps) { return result_of(rig, steps, inputs, DType::i64, true).values; };
  CHECK(values("divide x0 x1") == std::vector<double>{3, -3, -3, 0, -(1 << 30)});
  CHECK(values("modulo x0 x1") == std::vector<double>{1, 1, -1, 0, 0});
  CHECK(values("remainder x0 x1") == std::vector<double>{1, -1, 1, 0, 0});
  CHECK(values("power x0 x1") == std::vector<double>{49, 49, 0, 1, 0});
  CHECK(values("multiply_add x0 4096 1") == std::vector<double>{28673, -28671, 28673, -28671, 0x1p42 + 1});
  const View floats = rig.input(Tensor({4}, {2.9, -2.9, NAN, 0.5}));
  CHECK(result_of(rig, "identity x0", {floats}, DType::i64).values == std::vector<double>{2, -2, 0, 0});
}

TEST_CASE("a formula keeps NaN, saturates cleanly, and flags an f16 overflow") {
  Rig rig(test_device());
  const View edges = rig.input(Tensor({5}, {-1e30, -200, 0, 200, INFINITY}));
  CHECK(relative_error(result_of(rig, "sigmoid x0", {edges}, DType::f32), Tensor({5}, {0, 0, 0.5, 1, 1})) <= 1e-7);
  CHECK(result_of(rig, "tanh x0", {edges}, DType::f32).values == std::vector<double>{-1, -1, 0, 1, 1});
  for (const char* steps : {"minimum x0 1", "maximum 1 x0", "tanh x0", "softplus x0", "exp x0", "erf x0", "sign x0"}) {
    CHECK_MESSAGE(std::isnan(result_of(rig, steps, {rig.input(Tensor({1}, NAN))}, DType::f32)[0]), std::string(steps));
  }
  const View values = rig.input(Tensor({3}, {2, 300, -1}), DType::f16);
  run(rig, "multiply x0 x0", {values}, values);
  CHECK(rig.read(values).values == std::vector<double>{4, 65504, 1});
  CHECK(rig.overflowed());
}

TEST_CASE("a faulty formula is refused") {
  const auto compiled = [](const std::string& text) { return compile(parse_formula(text), 1, false); };
  CHECK(formula_text(parse_formula("add x0 -inf; select t0 0.1 x0")) == "add x0 -inf; select t0 0.1 x0");
  CHECK_FAILS(compiled("add x0 x1"), "reads input 1");
  CHECK_FAILS(compiled("relu t0"), "reads step 0");
  CHECK_FAILS(compiled("add x0"), "expected an operand");
  CHECK_FAILS(compiled("relu x0 x0"), "too many operands");
  CHECK_FAILS(compiled("shout x0"), "no operation 'shout'");
  CHECK_FAILS(compiled(""), "0 steps");
  CHECK_FAILS(compile(parse_formula("exp x0"), 1, true), "not defined for integers");
}

}  // namespace
}  // namespace ws::testing
