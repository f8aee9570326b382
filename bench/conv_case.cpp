#include "bench/conv_case.h"

#include <random>

#include "bench/cudnn_conv.h"

namespace ws::bench {

double sampled_error(const Tensor& result, const reference::Conv& conv) {
  constexpr int64_t kSamples = 512;
  std::mt19937_64 random(1);
  Tensor actual({kSamples}), expected({kSamples});
  for (int64_t i = 0; i < kSamples; ++i) {
    int64_t at[4];
    // The first and the last output are always among them.
    for (int axis = 0; axis < 4; ++axis)
      at[axis] = i < 2 ? i * (result.shape[axis] - 1) : static_cast<int64_t>(random() % result.shape[axis]);
    actual[i] = result.at(at[0], at[1], at[2], at[3]);
    expected[i] = conv.at(at[0], at[1], at[2], at[3]);
  }
  return testing::relative_error(actual, expected);
}

void measure_conv(Harness& harness, const testing::ConvCase& example, DType dtype) {
  const std::string op = example.offset_groups > 0 ? "deform_conv" : "conv";
  const std::string name = fmt::format("{}, batch {}, {}", example.name, example.input[0], name_of(dtype));
  if (!harness.wants(op, name)) return;
  const reference::Conv data = testing::seeded_conv(example, dtype);
  Rig rig(harness.device());
  const testing::ConvCall call(rig, example.params, data, dtype);
  const WindowAxis& axis = example.params.window.y;
  Case entry{name,
             op,
             {{"stride", axis.stride},
              {"padding", axis.pad_before},
              {"dilation", axis.dilation},
              {"groups", example.params.groups}},
             {{"input", call.io.input},
              {"weight", rig.input(data.weight, dtype)},
              {"bias", rig.input(data.bias, dtype)},
              {"offsets", call.deformation.offsets},
              {"mask", call.deformation.mask},
              {"output", call.io.output}}};
  const int64_t depth = data.weight.shape.count() / example.outputs;
  entry.flops = 2.0 * static_cast<double>(call.io.output.shape.count() * depth);
  for (const auto& [role, view] : entry.tensors) entry.bytes += view.data ? static_cast<double>(view.bytes()) : 0;
  if (harness.device().is_cuda()) {
    reference::Conv dense = data;
    dense.offsets = dense.mask = {};
    dense.activation = "relu";
    if (const auto milliseconds = time_cudnn_conv(harness, example.params, dense, dtype)) {
      (call.deformable ? entry.yardsticks["cuDNN dense"] : entry.peers["cuDNN"]) = *milliseconds;
    }
  }
  harness.measure(
      entry, rig, [&] { call.launch(); }, [&] { return sampled_error(rig.read(call.io.output), data); },
      testing::tolerance(dtype));
}

}  // namespace ws::bench
