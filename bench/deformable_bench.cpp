// The paper's three networks on ResNet-101, from 1000x600 pixels to results, each beside its plain form.
#include <algorithm>
#include <chrono>

#include "bench/harness.h"
#include "layers/passes.h"
#include "layers/table.h"
#include "nets/deformable/network.h"
#include "nets/detection/detect.h"
#include "nets/detection/segment.h"
#include "runtime/tensor_run.h"
#include "tests/support/deformable_weights.h"

namespace ws::bench {
namespace {

constexpr int kHeight = 600, kWidth = 1000;
constexpr DetectOptions kAsForScoring{0.001f};

DeformableDesign paper_design(DeformableNet net, bool deformable) {
  const bool segments = net == DeformableNet::deeplab;
  DeformableDesign design{net, std::vector<std::string>(segments ? 21 : 20, "class"),
                          !deformable ? 0
                          : segments  ? 1
                                      : 4};
  if (net == DeformableNet::faster_rcnn) design.reduced_width = 256;
  return design;
}

Tensor photo() {
  return reference::tabulate({1, kHeight, kWidth, 3}, [](int64_t, int64_t y, int64_t x, int64_t c) {
    return static_cast<double>((y / 37 * (c + 3) + x / 53 * 5 + x * y % 3) % 11 * 23);
  });
}

class Pipeline {
 public:
  Pipeline(const ModelFile& file, const Device& device, DType dtype)
      : segments_(file.net == "deeplab"),
        model_(std::make_shared<Model>(file, layer_table(), device, dtype)),
        context_(model_, segments_ ? segmentation_graph(file) : detection_graph(file), {}) {}

  std::function<void()> prepare(Rig& rig, const View& pixels, int64_t batch) {
    const Shape largest{batch, kHeight, kWidth};
    context_.prepare(segments_ ? largest_photo_run(context_, largest) : largest_detection_size(context_, largest), {});
    const std::vector<ImageView> images(batch, {pixels.as<uint8_t>(), kHeight, kWidth, 3 * kWidth, PixelFormat::rgb});
    const Queue queue = rig.queue();
    if (segments_) {
      const std::vector<uint8_t*> labels(batch, rig.output(DType::u8, {kHeight, kWidth}).as<uint8_t>());
      return [=, this] { enqueue_segment(context_, images, labels, queue.stream, queue.overflow); };
    }
    const int64_t rows = batch * detection_capacity(context_);
    const DetectionResults results{
        rig.output(DType::f32, {rows, 4}).as<float>(), rig.output(DType::f32, {rows}).as<float>(),
        rig.output(DType::i64, {rows}).as<int64_t>(), rig.output(DType::i64, {batch}).as<int64_t>()};
    return [=, this] { enqueue_detect(context_, images, kAsForScoring, results, queue.stream, queue.overflow); };
  }

  // The last map before the proposals come in, whose ranking rounding may change.
  Tensor reduced_map(const Tensor& image) const {
    Graph graph = model_->file().graph;
    graph.outputs = {"reduced"};
    Context context(model_, graph, {});
    Rig host(cpu_device());
    const View map = host.output(DType::f32, output_types(context, {&image.shape, 1})[0].shape),
               input = host.input(image);
    run_tensors(context, {&input, 1}, {&map, 1});
    return host.read(map);
  }

 private:
  bool segments_;
  std::shared_ptr<const Model> model_;
  Context context_;
};

// In turns, so that a change in the machine's load meets both.
double median_ratio(const Harness& harness, const Queue& queue, const std::function<void()>& first,
                    const std::function<void()>& second) {
  if (queue.is_cuda()) return harness.time(queue, first).milliseconds / harness.time(queue, second).milliseconds;
  std::array<double, 9> ratios;
  for (double& ratio : ratios) {
    const auto start = std::chrono::steady_clock::now();
    first();
    const auto middle = std::chrono::steady_clock::now();
    second();
    ratio = std::chrono::duration<double>(middle - start) / (std::chrono::steady_clock::now() - middle);
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

// By name and shape. The networks share their trunk, which takes seconds to seed.
using SeededWeights = std::map<std::string, std::vector<float>>;

void measure_network(Harness& harness, DeformableNet net, SeededWeights& weights) {
  const std::string net_name(kDeformableNets[static_cast<int>(net)]);
  const auto name_for = [&](int64_t batch) {
    return fmt::format("deformable {}, ResNet-101, {}x{}, batch {}, {}", net_name, kWidth, kHeight, batch,
                       name_of(harness.dtype()));
  };
  std::vector<int64_t> batches = harness.batches();
  std::erase_if(batches, [&](int64_t batch) { return !harness.wants(net_name, name_for(batch)); });
  if (batches.empty()) return;
  Rig rig(harness.device());
  Case entry{"", "deformable"};
  const auto seeded = [&](const std::string& key, const Shape& shape) {
    std::vector<float>& values = weights[key + shape.text()];
    if (values.empty()) values = testing::deformable_weights(key, shape);
    entry.tensors["weights." + key] = {values.data(), DType::f32, shape};
    return values;
  };
  ModelFile file = build_deformable(paper_design(net, true), seeded),
            plain_file = build_deformable(paper_design(net, false), seeded);
  const Tensor probe = testing::random_tensor({1, 3, 96, 128}, 1);
  const Tensor expected = Pipeline(file, cpu_device(), DType::f32).reduced_map(probe);
  optimize(file);
  optimize(plain_file);
  Pipeline ours(file, harness.device(), harness.dtype()), plain(plain_file, harness.device(), harness.dtype());
  const Tensor reduced = ours.reduced_map(probe);
  const View pixels = rig.input(photo(), DType::u8);
  entry.tensors.insert({{"pixels", pixels}, {"probe", rig.input(probe)}, {"reduced", rig.input(reduced)}});
  for (const int64_t batch : batches) {
    entry.name = name_for(batch);
    entry.params = {{"net", static_cast<int>(net)}, {"batch", batch}};
    const auto launch = ours.prepare(rig, pixels, batch), launch_plain = plain.prepare(rig, pixels, batch);
    const auto error = [&] { return rig.overflowed() ? INFINITY : testing::relative_error(reduced, expected); };
    harness.measure(entry, rig, launch, error, harness.device().is_cuda() ? 0.05 : 1e-3);
    launch_plain();
    harness.note(entry.name + ", over the plain form", median_ratio(harness, rig.queue(), launch, launch_plain),
                 "times");
  }
}

}  // namespace

void run_suite(Harness& harness) {
  SeededWeights weights;
  for (const DeformableNet net : {DeformableNet::rfcn, DeformableNet::faster_rcnn, DeformableNet::deeplab})
    measure_network(harness, net, weights);
}

}  // namespace ws::bench
