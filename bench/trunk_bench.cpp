// Whole networks with seeded weights: NCHW f32 in and out, and the CroW pipeline from pixels.
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <utility>

#include "bench/harness.h"
#include "kernels/cpu/panel_product.h"
#include "layers/passes.h"
#include "layers/table.h"
#include "nets/backbones/backbones.h"
#include "nets/retrieval/describe.h"
#include "runtime/tensor_run.h"
#include "tests/support/seeded_weights.h"

namespace ws::bench {
namespace {

struct Net {
  explicit Net(const std::string& name) : source(build_backbone(name, testing::seeded_weights)), optimized(source) {
    optimize(optimized);
  }

  Context context(const Device& device, DType dtype, const Graph& graph) const {
    return {std::make_shared<Model>(optimized, layer_table(), device, dtype), graph, {}};
  }

  // The reference is too slow for these, so they are checked against the unfused graph in f32 on the CPU, and the peers
  // check them in turn.
  Context plain_context(const Graph& graph) const {
    return {std::make_shared<Model>(source, layer_table(), cpu_device(), DType::f32), graph, {}};
  }

  Case entry(const std::string& name, const std::string& op, DType dtype, Rig& rig) const {
    Case result{name, op, {{"is_vgg", source.net == "vgg16"}, {"dtype", static_cast<int>(dtype)}}};
    for (const auto& [key, view] : source.tensors) {
      result.tensors["weights." + key] =
          rig.input(Tensor(view.shape, {view.as<float>(), view.as<float>() + view.shape.count()}));
    }
    return result;
  }

  ModelFile source, optimized;
};

double tolerance_of(DType dtype) { return dtype == DType::f32 ? 1e-4 : 8 * testing::tolerance(dtype); }

void measure_trunk(Harness& harness, const Net& net, const Shape& shape, DType dtype) {
  const std::string name =
      fmt::format("{} {}x{}, batch {}, {}", net.source.net, shape[2], shape[3], shape[0], name_of(dtype));
  if (!harness.wants("trunk", name)) return;
  Rig rig(harness.device());
  Context context = net.context(harness.device(), dtype, net.optimized.graph);
  const RunSize size = tensor_run_size(context, {&shape, 1});
  context.prepare(size, {});
  const Tensor image = testing::random_tensor(shape, 1);
  const View input = rig.input(image), output = rig.output(DType::f32, output_types(context, {&shape, 1})[0].shape);
  Case entry = net.entry(name, "trunk", dtype, rig);
  entry.tensors.insert({{"input", input}, {"output", output}});
  const auto error = [&] {
    std::vector<float> pixels = image.floats(), expected(output.shape.count());
    const View in{pixels.data(), DType::f32, shape}, out{expected.data(), DType::f32, output.shape};
    Context plain = net.plain_context(net.source.graph);
    run_tensors(plain, {&in, 1}, {&out, 1});
    return rig.overflowed()
               ? INFINITY
               : testing::relative_error(rig.read(output), {output.shape, {expected.begin(), expected.end()}});
  };
  harness.measure(
      entry, rig,
      [&] {
        enqueue_tensors(context, {&input, 1}, {&output, 1}, rig.queue().stream, rig.queue().overflow);
      },
      error, tolerance_of(dtype));
  harness.note("arena of " + name, static_cast<double>(context.executor().arena_bytes(size)) / 1e6, "MB");
}

Tensor test_photo() {
  return reference::tabulate({1, 480, 640, 3}, [](int64_t, int64_t y, int64_t x, int64_t c) {
    return static_cast<double>((y * y / 9 + x * (c + 1) + x * y / 50) % 256);
  });
}

ImageView image_of(const ConstView& pixels) {
  const MapSize size = map_size("pixels", pixels.shape);
  return {pixels.as<uint8_t>(), size.height, size.width, int64_t{3} * size.width, PixelFormat::rgb};
}

void measure_describe(Harness& harness, const Net& net) {
  const std::string name = fmt::format("describe with {} 480x640, {}", net.source.net, name_of(harness.dtype()));
  if (!harness.wants("describe", name)) return;
  Rig rig(harness.device()), host(cpu_device());
  Context context = net.context(harness.device(), harness.dtype(), descriptor_graph(net.optimized));
  context.prepare(largest_describe_size(context, 480, 640), {});
  const View pixels = rig.input(test_photo(), DType::u8),
             output = rig.output(DType::f32, {1, descriptor_size(context)});
  Case entry = net.entry(name, "describe", harness.dtype(), rig);
  entry.tensors.insert({{"input", pixels}, {"output", output}});
  const auto error = [&] {
    Context plain = net.plain_context(descriptor_graph(net.source));
    const View expected = host.output(DType::f32, output.shape);
    describe(plain, image_of(host.input(test_photo(), DType::u8)), expected.as<float>());
    return testing::relative_error(rig.read(output), host.read(expected));
  };
  // A value near zero may fall on either side of it, which moves a rare channel's weight a little.
  harness.measure(
      entry, rig,
      [&] {
        enqueue_describe(context, image_of(pixels), output.as<float>(), rig.queue().stream, rig.queue().overflow);
      },
      error, 10 * tolerance_of(harness.dtype()));
}

// From a file in the page cache, in a process that is already running and has its CUDA context.
void measure_start(Harness& harness, const Net& net) {
  if (!harness.wants("start", "start")) return;
  const std::string path = std::filesystem::temp_directory_path() / fmt::format("warpsight-bench-{}.wsm", getpid());
  write_model(path, net.optimized);
  Rig host(cpu_device());
  const ImageView image = image_of(host.input(test_photo(), DType::u8));
  auto start = std::chrono::steady_clock::now();
  const auto lap = [&](const char* name) {
    const auto now = std::chrono::steady_clock::now();
    harness.note(name, std::chrono::duration<double, std::milli>(now - std::exchange(start, now)).count(), "ms");
  };
  const auto model = std::make_shared<Model>(read_model(path), layer_table(), harness.device(), harness.dtype());
  lap("start: check and load resnet50");
  Context context(model, descriptor_graph(model->file()), {});
  std::vector<float> descriptor(descriptor_size(context));
  describe(context, image, descriptor.data());
  lap("start: first descriptor after that");
  std::filesystem::remove(path);
}

}  // namespace

void run_suite(Harness& harness) {
  const Net resnet("resnet50"), vgg("vgg16");
  const bool gpu = harness.device().is_cuda();
  for (const Net* net : {&resnet, &vgg}) {
    for (const int64_t batch : harness.batches()) measure_trunk(harness, *net, {batch, 3, 224, 224}, harness.dtype());
    measure_trunk(harness, *net, {1, 3, 480, 640}, harness.dtype());
    if (!gpu && cpu::panel_format().has_bf16_pairs) measure_trunk(harness, *net, {1, 3, 480, 640}, DType::bf16);
  }
  if (gpu) measure_trunk(harness, resnet, {256, 3, 224, 224}, DType::f16);
  measure_describe(harness, resnet);
  measure_start(harness, resnet);
}

}  // namespace ws::bench
