// Deformable convolution v2 as in training: plain weights, packed on every call, and all five gradients.
#include "bench/conv_case.h"
#include "tests/support/deform_training_call.h"

namespace ws::bench {
namespace {

// The whole reference would take minutes. One channel gives all of its input and weight gradients, and one pixel all of
// its offset and mask gradients.
double sampled_gradient_error(const reference::DeformGradients& actual, const reference::Conv& conv,
                              const Tensor& pull) {
  const Shape& out = pull.shape;
  const int64_t channels = conv.input.shape[3], pixels = out[0] * out[1] * out[2];
  reference::DeformGradients expected;
  const auto restart = [&] {
    expected = {Tensor(conv.input.shape), Tensor(conv.offsets.shape), Tensor(conv.mask.shape),
                Tensor(conv.weight.shape)};
  };
  const auto add = [&](int64_t pixel, int64_t channel) {
    for (int tap = 0; tap < 9; ++tap) {
      reference::add_sample_gradients(conv, pull, pixel / out[2] / out[1], pixel / out[2] % out[1], pixel % out[2],
                                      channel, tap / 3, tap % 3, expected);
    }
  };
  const auto error_where_known = [](Tensor result, const Tensor& known) {
    for (int64_t i = 0; i < known.shape.count(); ++i) result[i] *= known[i] == 0 ? 0 : 1;
    return testing::relative_error(result, known);
  };
  restart();
  for (int64_t pixel = 0; pixel < pixels; ++pixel) add(pixel, channels - 1);
  const double channel_error =
      std::max(error_where_known(actual.input, expected.input), error_where_known(actual.weight, expected.weight));
  restart();
  for (int64_t i = 0; i < 8 * channels; ++i) add((pixels - 1) * (i / channels) / 7, i % channels);
  return std::max({channel_error, error_where_known(actual.offsets, expected.offsets),
                   error_where_known(actual.mask, expected.mask)});
}

void measure_training(Harness& harness, const Shape& input, int groups) {
  const DType dtype = harness.dtype();
  const std::string shape = fmt::format("{} channels, {}x{}, groups {}, batch {}, {}", input[3], input[1], input[2],
                                        groups, input[0], name_of(dtype));
  const std::string form = groups > 1 ? "grouped_" : "";
  const bool forward = harness.wants(form + "forward", "forward, " + shape);
  const bool backward = harness.wants(form + "backward", "backward, " + shape);
  if (!forward && !backward) return;
  const ConvParams params{square_window(3, 1, 1), groups};
  const reference::Conv data =
      testing::seeded_conv({"", input, static_cast<int>(input[3]), params, true, false, 1}, dtype);
  const Tensor pull = testing::random_tensor(data.output_shape(), 7, dtype);
  Rig rig(harness.device());
  const testing::DeformTrainingCall call(rig, params, data, pull, dtype);
  Case entry{"forward, " + shape,
             form + "forward",
             {},
             {{"input", call.io.input},
              {"weight", call.weights.weight},
              {"bias", rig.input(data.bias, dtype)},
              {"offsets", call.inputs.deformation.offsets},
              {"mask", call.inputs.deformation.mask},
              {"output", call.io.output}},
             2.0 * static_cast<double>(pull.shape.count() * data.weight.shape[1] * 9)};
  if (forward) {
    call.reserve_forward();
    harness.measure(
        entry, rig, [&] { call.launch_forward(); }, [&] { return sampled_error(rig.read(call.io.output), data); },
        testing::tolerance(dtype));
  }
  if (!backward) return;
  entry.name = "backward, " + shape;
  entry.op = form + "backward";
  entry.flops *= 2;
  entry.tensors["output"] = call.inputs.output_gradient;
  entry.tensors["input_gradient"] = call.gradients.input;
  call.reserve_backward();
  harness.measure(
      entry, rig, [&] { call.launch_backward(); }, [&] { return sampled_gradient_error(call.backward(), data, pull); },
      testing::tolerance(dtype));
}

}  // namespace

void run_suite(Harness& harness) {
  const int64_t batch = harness.batches().back();
  for (const Shape& map : {Shape{128, 128, 64}, Shape{100, 168, 128}, Shape{50, 84, 256}, Shape{38, 63, 512}}) {
    measure_training(harness, {batch, map[0], map[1], map[2]}, 1);
  }
  // The last of the above, as ResNeXt has it and depthwise.
  for (const int groups : {32, 512}) measure_training(harness, {batch, 38, 63, 512}, groups);
}

}  // namespace ws::bench
