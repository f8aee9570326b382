// With the real cuDNN. tests/simt/cudnn_test.cpp tests the choice itself, with a stand-in.
#include "kernels/cudnn/cudnn_conv.h"
#include "tests/support/conv_call.h"
#include "tests/support/hopper_gpu.h"

namespace ws::testing {
namespace {

TEST_CASE("a layer that may use cuDNN agrees with the reference, whichever is chosen") {
  if (!test_device().is_cuda() || emulate_hopper) return;
  if (!cudnn::installed()) {
    MESSAGE("SKIPPED: cuDNN 9 is not installed");
    return;
  }
  const ConvCase example{"", {2, 14, 15, 64}, 64, {square_window(3, 1, 1), 1, Activation::relu}, false, true};
  for (const DType dtype : kFloatTypes) {
    Rig rig(test_device()), host(cpu_device());
    const reference::Conv data = seeded_conv(example, dtype);
    const ConvCall call(rig, example.params, data, dtype);
    const CudnnConv layer(*cudnn::installed(), call.filter, host.input(data.weight), {});
    layer.tune(example.input, true);
    MESSAGE(std::string(name_of(dtype)), ": cuDNN is chosen: ", layer.chosen_for(example.input));
    layer.run(rig.queue(), call.io);
    CHECK(relative_error(rig.read(call.io.output), data.output()) <= tolerance(dtype));
  }
}

}  // namespace
}  // namespace ws::testing
