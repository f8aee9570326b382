#include "kernels/squeeze_excite/squeeze_excite.h"

#include "tests/reference/squeeze_excite.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

SqueezeExciteFilter pack(const SqueezeExciteParams& params, const reference::SqueezeExcite& data) {
  Rig host(cpu_device(1));
  return pack_squeeze_excite(test_device(), params,
                             {host.input(data.squeeze_weight), host.input(data.squeeze_bias),
                              host.input(data.excite_weight), host.input(data.excite_bias)});
}

TEST_CASE("squeeze_excite agrees with the reference, in place too") {
  struct Case {
    Shape input;
    int hidden;
    SqueezeExciteParams params;
    bool biased, in_place;
  };
  const Case cases[] = {{{2, 5, 7, 24}, 6, {Activation::relu, Gate::hard_sigmoid, 1.0f / 6, 0.4f}, true, true},
                        {{1, 41, 43, 19}, 5, {Activation::silu, Gate::sigmoid, 0, 0, true}, true, false},
                        {{3, 1, 1, 8}, 2, {Activation::relu, Gate::hard_sigmoid, 2, 0.5f, true}, false, false},
                        {{0, 4, 4, 8}, 2, {}, false, false}};
  for (const Case& example : cases) {
    INFO(example.input.text());
    const SqueezeExciteParams& params = example.params;
    const int64_t channels = example.input[3];
    const reference::SqueezeExcite expected{random_tensor({example.hidden, channels, 1, 1}, 2),
                                            example.biased ? random_tensor({example.hidden}, 3) : Tensor(),
                                            random_tensor({channels, example.hidden, 1, 1}, 4),
                                            example.biased ? random_tensor({channels}, 5) : Tensor(),
                                            activation_name(params.activation),
                                            params.gate == Gate::hard_sigmoid,
                                            params.residual,
                                            params.alpha,
                                            params.beta};
    const SqueezeExciteFilter filter = pack(params, expected);
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor values = random_tensor(example.input, 1, dtype);
      const View input = rig.input(values, dtype), output = example.in_place ? input : rig.output(dtype, values.shape);
      rig.reserve_scratch(squeeze_excite_scratch_bytes(filter, test_device(), values.shape));
      squeeze_excite(rig.queue(), filter, input, output);
      CHECK(relative_error(rig.read(output), expected(values)) <= tolerance(dtype));
      CHECK_FALSE(rig.overflowed());
    });
  }
}

TEST_CASE("squeeze_excite flags f16 overflow and refuses bad calls") {
  const Tensor ones({2, 2, 1, 1}, 1);
  const SqueezeExciteFilter filter = pack({.residual = true}, {ones, {}, ones});
  Rig rig(test_device());
  const View values = rig.input(Tensor({1, 1, 1, 2}, {60000, 1}), DType::f16);
  CHECK_FAILS(squeeze_excite(rig.queue(), filter, values, values), "scratch has");
  rig.reserve_scratch(squeeze_excite_scratch_bytes(filter, test_device(), values.shape));
  squeeze_excite(rig.queue(), filter, values, values);
  CHECK(rig.read(values).values == std::vector<double>{65504, 2});
  CHECK(rig.overflowed());
  CHECK_FAILS(squeeze_excite_scratch_bytes(filter, test_device(), {1, 1, 1, 3}), "input has 3 channels, expected 2");
  CHECK_FAILS(pack({}, {ones, {}, Tensor({2, 3, 1, 1})}),
              "excite_weight is f32 [2, 3, 1, 1], expected f32 [2, 2, 1, 1]");
}

}  // namespace
}  // namespace ws::testing
