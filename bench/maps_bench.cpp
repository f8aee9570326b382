// The operators on feature maps that are bound by memory.
#include "bench/harness.h"
#include "kernels/formula/formula.h"
#include "kernels/layout/layout.h"
#include "kernels/pool/pool.h"
#include "kernels/preprocess/preprocess.h"
#include "kernels/resize/resize.h"
#include "tests/reference/elementwise.h"
#include "tests/reference/pool.h"
#include "tests/reference/resize.h"

namespace ws::bench {
namespace {

using testing::random_tensor;

// `launch` maps the input to the output, which `expected` gives for the reference.
void measure_map(Harness& harness, const std::string& op, const Shape& shape,
                 const std::function<Tensor(const Tensor&)>& expected,
                 const std::function<void(const Queue&, const View&, const View&)>& launch) {
  const std::string name = fmt::format("{} {}", op, shape);
  if (!harness.wants(op, name)) return;
  Rig rig(harness.device());
  const Tensor values = random_tensor(shape, 1, harness.dtype()), wanted = expected(values);
  const View input = rig.input(values, harness.dtype()), output = rig.output(harness.dtype(), wanted.shape);
  harness.measure(
      {name, op, {}, {{"input", input}, {"output", output}}, 0, static_cast<double>(input.bytes() + output.bytes())},
      rig, [&] { launch(rig.queue(), input, output); },
      [&] { return testing::relative_error(rig.read(output), wanted); }, testing::tolerance(harness.dtype()));
}

void measure_preprocess(Harness& harness, int height, int width, int new_height, int new_width) {
  const std::string name = fmt::format("preprocess {}x{} to {}x{}", height, width, new_height, new_width);
  if (!harness.wants("preprocess", name)) return;
  constexpr Normalization kNormalization{{0.5f, 0.5f, 0.5f}, {0.25f, 0.25f, 0.25f}};
  Rig rig(harness.device());
  const Tensor rgb = reference::tabulate({1, height, width, 3}, [](int64_t, int64_t y, int64_t x, int64_t c) {
    return static_cast<double>((y * 7 + x * x + c * 90) % 256);
  });
  const View pixels = rig.input(rgb, DType::u8), output = rig.output(harness.dtype(), {1, new_height, new_width, 3});
  const ImageView image{pixels.as<uint8_t>(), height, width, int64_t{3} * width, PixelFormat::rgb};
  rig.reserve_scratch(preprocess_scratch_bytes(harness.device(), width, new_width));
  const auto error = [&] {
    return testing::relative_error(
        rig.read(output),
        reference::preprocess(rgb, kNormalization.mean, kNormalization.deviation, new_height, new_width));
  };
  harness.measure(
      {name,
       "preprocess",
       {},
       {{"input", pixels}, {"output", output}},
       0,
       static_cast<double>(pixels.bytes() + output.bytes())},
      rig, [&] { preprocess(rig.queue(), kNormalization, image, output); }, error, testing::tolerance(harness.dtype()));
}

}  // namespace

void run_suite(Harness& harness) {
  for (const int64_t batch : harness.batches()) {
    measure_map(harness, "to_channels_last", {batch, 256, 50, 84}, reference::channels_last, to_channels_last);
    measure_map(harness, "max_pool", {batch, 240, 320, 64}, reference::Pool{{3, 2, 1, 1, 1}, {3, 2, 1, 1, 1}},
                [](const Queue& queue, const View& in, const View& out) {
                  pool(queue, {PoolMode::max, square_window(3, 2, 1)}, in, out);
                });
    measure_map(
        harness, "upsample", {batch, 45, 80, 128},
        [](const Tensor& in) { return reference::resize(in, "bilinear", 90, 160); },
        [](const Queue& queue, const View& in, const View& out) { resize(queue, ResizeMode::bilinear, in, out); });
    measure_map(
        harness, "add_relu", {batch, 120, 160, 256},
        [](const Tensor& in) { return reference::elementwise(in, {}, {}, '+', in, "relu"); },
        [](const Queue& queue, const View& in, const View& out) {
          const FormulaInput operand{in.data, in.dtype, dense(in.shape)};
          evaluate(queue, compile(parse_formula("add x0 x1; relu t0"), 2, false), std::array{operand, operand}, out);
        });
  }
  measure_preprocess(harness, 480, 640, 480, 640);
  measure_preprocess(harness, 3000, 4000, 768, 1024);
}

}  // namespace ws::bench
