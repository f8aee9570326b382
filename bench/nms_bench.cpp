#include "bench/harness.h"
#include "tests/support/nms_call.h"

namespace ws::bench {
namespace {

constexpr float kThreshold = 0.5f;

struct NmsCase {
  std::string op;
  BoxForm form;
  int boxes;
  int objects;  // The boxes are noisy copies of this many; as many as there are boxes leaves little to suppress.
  int classes = 0;
};

void measure_nms(Harness& harness, const NmsCase& example) {
  const std::string name = fmt::format("{} {} boxes of {} objects{}", example.op, example.boxes, example.objects,
                                       example.classes > 0 ? fmt::format(", {} classes", example.classes) : "");
  if (!harness.wants(example.op, name)) return;
  const int coordinates = coordinates_of(example.form);
  const Tensor objects = testing::scattered_boxes(example.objects, coordinates, 60 * std::sqrt(example.objects), 1);
  Tensor boxes = testing::random_tensor({example.boxes, coordinates}, 2, DType::f32, 4);
  for (int64_t i = 0; i < boxes.shape.count(); ++i) {
    const double object = objects[i % objects.shape.count()];
    const bool is_angle = coordinates == 5 && i % 5 == 4;
    // Whole and positive, so that torchvision's shifting of classes is exact.
    boxes[i] = is_angle ? static_cast<float>(object + boxes[i] / 40) : std::round(object + boxes[i]);
    if (coordinates == 4) boxes[i] += i % 4 < 2 ? 100 : 110;
  }
  Tensor scores(Shape{example.boxes}), classes = example.classes > 0 ? scores : Tensor();
  std::iota(scores.values.begin(), scores.values.end(), 0);
  std::shuffle(scores.values.begin(), scores.values.end(), std::mt19937(3));
  for (int i = 0; i < std::ssize(classes.values); ++i) classes[i] = i % example.objects % example.classes;

  Rig rig(harness.device());
  const testing::NmsCall call(rig, {example.form, kThreshold}, DType::f32, boxes, scores, classes, example.boxes);
  Case described{name, example.op, {{"threshold", kThreshold}}};
  described.tensors = {{"boxes", call.io.boxes}, {"scores", call.io.scores}, {"kept", call.io.kept}};
  if (example.classes > 0) described.tensors["classes"] = call.io.classes;
  harness.measure(
      described, rig, [&] { call.launch(); },
      [&] {
        return call.run() == reference::nms(reference::rings_of(boxes), scores.values, classes.values, kThreshold) ? 0
                                                                                                                   : 1;
      },
      0);
}

void measure_locality(Harness& harness, int count) {
  const std::string name = fmt::format("nms_locality_aware {} rows", count);
  if (!harness.wants("nms_locality_aware", name)) return;
  reference::ScoredQuads rows = testing::word_runs(count, 60, 1000, 1);
  rows = {testing::rounded(rows.quads, DType::f32), testing::rounded(rows.scores, DType::f32)};
  Rig rig(harness.device());
  const testing::LocalityNmsCall call(rig, {}, DType::f32, rows, 1000);
  harness.measure(
      {name,
       "nms_locality_aware",
       {},
       {{"quads", call.io.quads}, {"scores", call.io.scores}, {"kept", call.io.kept_quads}}},
      rig, [&] { call.launch(); },
      [&] {
        return testing::relative_error(call.run().quads,
                                       reference::locality_nms(rows.quads, rows.scores, 0.3f, 0).quads);
      },
      testing::tolerance(DType::f32));
}

}  // namespace

void run_suite(Harness& harness) {
  const NmsCase cases[] = {{"nms", BoxForm::corners, 1000, 50},
                           {"nms", BoxForm::corners, 100, 10},
                           {"nms", BoxForm::corners, 300, 30},
                           {"nms", BoxForm::corners, 6000, 300},
                           {"nms", BoxForm::corners, 20000, 20000},
                           {"batched_nms", BoxForm::corners, 1000, 50, 20},
                           {"batched_nms", BoxForm::corners, 20000, 1000, 80},
                           {"nms_rotated", BoxForm::rotated, 2000, 100},
                           {"nms_rotated", BoxForm::rotated, 20000, 1000},
                           {"nms_quadrilateral", BoxForm::quadrilateral, 2000, 100}};
  for (const NmsCase& example : cases) measure_nms(harness, example);
  for (const int rows : {2000, 20000}) measure_locality(harness, rows);
}

}  // namespace ws::bench
