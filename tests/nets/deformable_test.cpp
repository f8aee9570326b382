#include "api/warpsight.h"
#include "layers/table.h"
#include "nets/deformable/network.h"
#include "nets/deformable/trace.h"
#include "nets/detection/detect.h"
#include "nets/detection/segment.h"
#include "runtime/json.h"
#include "tests/support/deformable_weights.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

using enum DeformableNet;

DeformableDesign tiny_design(DeformableNet net) {
  return {.net = net,
          .classes = {"a", "b", "c"},
          .offset_groups = net == deeplab ? 1 : 2,
          .trunk = {{1, 1, 1}, false, 8},
          .last_stage = {2, 16, 32},
          .proposal_width = 16,
          .reduced_width = 16,
          .hidden_width = 16,
          .short_side = 40,
          .long_side = 60,
          .anchors = {16, 16, 30, 14},
          .proposals = {16, 20, 6, 0.5f},
          .detections = {0.3f, 0, 10}};
}

// With the tensors whose names hold `part` set to `value`.
WeightSource weights_with(const std::string& part, float value) {
  return [=](const std::string& name, const Shape& shape) {
    return name.find(part) == std::string::npos ? deformable_weights(name, shape) : std::vector(shape.count(), value);
  };
}

ModelFile tiny_model(DeformableNet net, const WeightSource& weights = deformable_weights) {
  return optimized(build_deformable(tiny_design(net), weights));
}

struct Photo {
  Photo(int height, int width, uint32_t seed = 1) : height(height), width(width) {
    const Tensor patches = random_tensor({1, 3, 3, 3}, seed, DType::f32, 200);
    const auto shade = [&](int64_t, int64_t y, int64_t x, int64_t c) {
      return 128 + patches.at(0, 3 * y / height, 3 * x / width, c) + static_cast<double>(x * y % 5 * 9);
    };
    for (const double value : reference::tabulate({1, height, width, 3}, shade).values)
      pixels.push_back(static_cast<uint8_t>(std::clamp(value, 0.0, 255.0)));
  }

  ImageView view() const { return {pixels.data(), height, width, int64_t{3} * width, PixelFormat::rgb}; }
  ws_image on_device(Rig& rig) const {
    return {rig.input({{std::ssize(pixels)}, {pixels.begin(), pixels.end()}}, DType::u8).as<uint8_t>(), width, height};
  }

  int height, width;
  std::vector<uint8_t> pixels;
};

// Rows of label, 100 times the score, and box; or the pixels' classes.
class Pipeline {
 public:
  explicit Pipeline(const ModelFile& file, const Device& device = test_device(), DType dtype = DType::f32)
      : segments_(file.net == "deeplab"),
        context_(std::make_shared<Model>(file, layer_table(), device, dtype),
                 segments_ ? segmentation_graph(file) : detection_graph(file), {}) {}

  Tensors batch(const std::vector<Photo>& photos, float min_score = 0) {
    std::vector<ImageView> views;
    std::vector<std::vector<uint8_t>> masks;
    std::vector<uint8_t*> targets;
    for (const Photo& photo : photos) {
      views.push_back(photo.view());
      targets.push_back(masks.emplace_back(photo.pixels.size() / 3, 99).data());
    }
    Tensors results(photos.size());
    if (segments_) {
      segment(context_, views, targets);
      for (size_t i = 0; i < photos.size(); ++i) results[i].values.assign(masks[i].begin(), masks[i].end());
    } else {
      for (const auto& [image, label, score, box] : detect(context_, views, {min_score})) {
        std::vector<double>& rows = results[image].values;
        rows.insert(rows.end(), {1.0 * label, 100.0 * score, box[0], box[1], box[2], box[3]});
      }
    }
    for (Tensor& result : results) result.shape = {std::ssize(result.values)};
    return results;
  }

  Tensor operator()(const Photo& photo, float min_score = 0) { return batch({photo}, min_score)[0]; }

 private:
  bool segments_;
  Context context_;
};

bool is_varied(const Tensor& result) { return std::set(result.values.begin(), result.values.end()).size() > 1; }

TEST_CASE("each network gives the CPU's results on this device, alone and in a batch") {
  const std::vector<Photo> photos{{30, 45, 1}, {20, 30, 2}, {33, 21, 3}};
  for (const DeformableNet net : {rfcn, faster_rcnn, deeplab}) {
    INFO(std::string(kDeformableNets[static_cast<int>(net)]));
    Pipeline unfused(build_deformable(tiny_design(net), deformable_weights), cpu_device());
    const Tensors found = Pipeline(tiny_model(net)).batch(photos);
    for (size_t i = 0; i < photos.size(); ++i) {
      CHECK(is_varied(found[i]));
      CHECK(relative_error(found[i], unfused(photos[i])) <= 1e-4);
    }
  }
}

TEST_CASE("the best detection survives f16") {
  for (const DeformableNet net : {rfcn, faster_rcnn}) {
    const auto best = [&](const Device& device, DType dtype) {
      const Tensor all = Pipeline(tiny_model(net), device, dtype)({30, 45});
      REQUIRE(all.values.size() >= 6);
      return Tensor({6}, {all.values.begin(), all.values.begin() + 6});
    };
    CHECK(relative_error(best(test_device(), DType::f16), best(cpu_device(), DType::f32)) <= 0.01);
  }
}

TEST_CASE("with zero offsets the deformable form is the plain one") {
  const Photo photo(30, 45);
  for (const DeformableNet net : {rfcn, faster_rcnn, deeplab}) {
    DeformableDesign design = tiny_design(net);
    design.offset_groups = 0;
    const Tensor plain = Pipeline(build_deformable(design, deformable_weights), cpu_device())(photo);
    CHECK(relative_error(Pipeline(tiny_model(net, weights_with("offset", 0)))(photo), plain) <= 1e-4);
    CHECK(relative_error(Pipeline(tiny_model(net), cpu_device())(photo), plain) > 1e-2);
  }
}

TEST_CASE("tiny and extreme images give results inside them") {
  const std::vector<Photo> photos{{1, 1}, {2, 3000}, {700, 1}};
  for (const DeformableNet net : {rfcn, faster_rcnn, deeplab}) {
    const Tensors results = Pipeline(tiny_model(net)).batch(photos);
    for (size_t i = 0; i < photos.size(); ++i) {
      const std::vector<double>& values = results[i].values;
      REQUIRE(!values.empty());
      if (net == deeplab) CHECK(std::ranges::max(values) < 3);
      for (size_t row = 0; net != deeplab && row < values.size(); row += 6) {
        const double* box = &values[row + 2];
        CHECK((0 <= box[0] && box[0] < box[2] && box[2] <= photos[i].width));
        CHECK((0 <= box[1] && box[1] < box[3] && box[3] <= photos[i].height));
      }
    }
  }
}

TEST_CASE("no proposals and no detections give no objects") {
  for (const DeformableNet net : {rfcn, faster_rcnn}) {
    CHECK(Pipeline(tiny_model(net, weights_with("rpn.scores.bias", NAN)))({9, 99}).empty());
    CHECK(Pipeline(tiny_model(net))({9, 99}, 1).empty());
  }
  CHECK(Pipeline(tiny_model(rfcn)).batch({}).empty());
  CHECK_FAILS(Pipeline(tiny_model(rfcn))({9, 9}, NAN), "min_score is nan");
  CHECK_FAILS(detection_graph(tiny_model(deeplab)), "does not find objects");
  CHECK_FAILS(segmentation_graph(small_resnet()), "does not segment");
}

// Prepared for two photos.
std::shared_ptr<ws_context> prepared_context(DeformableNet net) {
  const TemporaryFolder folder;
  write_model(folder / "tiny.wsm", tiny_model(net));
  const std::string device = test_device().name();
  const ws_model_options on_device{sizeof(on_device), device.c_str(), WS_PRECISION_F32};
  const ws_context_options task{sizeof(task), net == deeplab ? WS_TASK_SEGMENT : WS_TASK_DETECT};
  const ws_shape largest{3, {2, 50, 50}};
  ws_model* model = nullptr;
  ws_context* context = nullptr;
  REQUIRE(ws_model_load((folder / "tiny.wsm").c_str(), &on_device, &model) == WS_OK);
  REQUIRE(ws_context_create(model, &task, &context) == WS_OK);
  ws_model_free(model);
  REQUIRE(ws_context_prepare(context, &largest, 1, nullptr, 0) == WS_OK);
  return {context, ws_context_free};
}

// On a GPU as one captured graph, which no wait or allocation can be part of.
void run_captured(const Rig& rig, const std::function<void()>& enqueue) {
  if (!test_device().is_cuda()) return enqueue();
  const cuda::Handle graph = cuda::capture(rig.queue().stream, enqueue);
  cuda::replay(rig.queue().stream, graph.get());
  wait(rig.queue());
}

TEST_CASE("a batch of standing photos is detected in one captured graph") {
  const std::vector<Photo> photos{{45, 30, 1}, {30, 20, 2}};
  for (const DeformableNet net : {rfcn, faster_rcnn}) {
    const auto context = prepared_context(net);
    size_t capacity = 0;
    REQUIRE(ws_detect_capacity(context.get(), &capacity) == WS_OK);
    REQUIRE(capacity == 10);
    Rig rig(test_device());
    ws_image images[] = {photos[0].on_device(rig), photos[1].on_device(rig)};
    const View boxes = rig.output(DType::f32, {2, 10, 4}), scores = rig.output(DType::f32, {2, 10});
    const View labels = rig.output(DType::i64, {2, 10}), counts = rig.output(DType::i64, {2});
    const ws_detect_results results{boxes.as<float>(), scores.as<float>(), labels.as<int64_t>(), counts.as<int64_t>()};
    const ws_detect_options all{sizeof(all), -1};
    const auto enqueue = [&] {
      return ws_detect_enqueue(context.get(), images, 2, &all, &results, rig.queue().stream, nullptr);
    };
    run_captured(rig, [&] { REQUIRE(enqueue() == WS_OK); });

    const Tensors read{rig.read(labels), rig.read(scores), rig.read(boxes), rig.read(counts)};
    Pipeline on_cpu(tiny_model(net), cpu_device());
    for (const int64_t image : {0, 1}) {
      Tensor rows({6 * static_cast<int64_t>(read[3][image])});
      for (int64_t i = 0; i < rows.shape[0]; ++i) {
        const int64_t row = 10 * image + i / 6;
        rows[i] = i % 6 == 0 ? read[0][row] : i % 6 == 1 ? 100 * read[1][row] : read[2][4 * row + i % 6 - 2];
      }
      CHECK(relative_error(rows, on_cpu(photos[image])) <= 1e-4);
    }
    images[1].height = 20;
    CHECK(enqueue() == WS_ERROR_INVALID_ARGUMENT);
    CHECK(std::string(ws_last_error()).ends_with("expected the same proportions"));
  }
}

TEST_CASE("a batch is segmented in one captured graph") {
  const std::vector<Photo> photos{{30, 45, 1}, {20, 30, 2}};
  const auto context = prepared_context(deeplab);
  Rig rig(test_device());
  const ws_image images[] = {photos[0].on_device(rig), photos[1].on_device(rig)};
  const View masks[] = {rig.output(DType::u8, {1350}), rig.output(DType::u8, {600})};
  uint8_t* const targets[] = {masks[0].as<uint8_t>(), masks[1].as<uint8_t>()};
  run_captured(rig, [&] {
    REQUIRE(ws_segment_enqueue(context.get(), images, 2, targets, rig.queue().stream, nullptr) == WS_OK);
  });
  Pipeline on_cpu(tiny_model(deeplab), cpu_device());
  for (const int image : {0, 1}) CHECK(rig.read(masks[image]).values == on_cpu(photos[image]).values);
}

TEST_CASE("the trace follows offsets that are known") {
  // Every sample moves by half a cell down and right, and every bin by a twentieth of its box.
  const auto constant = [](const std::string& name, const Shape& shape) {
    return weights_with("offset", name.ends_with("bias") ? 0.5f : 0.0f)(name, shape);
  };
  for (const DeformableNet net : {rfcn, faster_rcnn}) {
    DeformableDesign design = tiny_design(net);
    design.offset_groups = net == rfcn ? 2 : 1;  // A lone group's offsets are fused into its convolution.
    const auto model = std::make_shared<Model>(optimized(build_deformable(design, constant)), layer_table(),
                                               test_device(), DType::f32);
    const Photo photo(80, 120);
    const Json trace = Json::parse(trace_offsets(model, photo.view(), {{33, 33}, {{10, 20, 80, 55}}}));
    const Json& top = trace["layers"][0];
    CHECK(top["name"] == "layer4.1.conv2");
    CHECK(top["offset_cells"]["mean"].get<double>() == doctest::Approx(std::sqrt(0.5)));
    CHECK(top["points"][0] == Json{-15, -15});
    CHECK(top["points"][5] == Json{113, 49});
    CHECK(trace["layers"][1]["points"].size() == 6 * 9);
    CHECK(relative_error({{4}, trace["bins"][8].get<std::vector<double>>()}, {{4}, {23.5, 26.75, 33.5, 31.75}}) <=
          1e-5);
    CHECK_FAILS(trace_offsets(model, photo.view(), {{121, 3}}), "expected one in the 120x80 image");
  }
}

}  // namespace
}  // namespace ws::testing
