#include "kernels/class_nms/class_nms.h"
#include "kernels/nonzero/nonzero.h"
#include "tests/support/nms_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using Values = std::vector<double>;

Values places_of(const Tensor& tensor, DType dtype) {
  Rig rig(test_device(), true);
  const View places = rig.output(DType::i64, {tensor.shape.count(), tensor.shape.rank()});
  const View count = rig.output(DType::i64, {1});
  rig.reserve_scratch(kNonzeroScratchBytes);
  nonzero(rig.queue(), {rig.input(tensor, dtype).data, dtype, tensor.shape}, places, count);
  Values found = rig.read(places).values;
  found.resize(static_cast<size_t>(rig.read(count)[0]) * tensor.shape.rank());
  return found;
}

TEST_CASE("nonzero lists places in order, across its parts") {
  Tensor sparse = random_tensor({3, 101, 111}, 1);
  Values expected;
  for (int i = 0; i < sparse.shape.count(); ++i) {
    sparse[i] = sparse[i] > 2 || i % 9000 < 70 ? 128 : 0;
    const int row = i / 111, plane = row / 101;
    if (sparse[i] != 0) expected.insert(expected.end(), {1.0 * plane, 1.0 * (row % 101), 1.0 * (i % 111)});
  }
  for (const DType dtype : {DType::f32, DType::f16, DType::u8, DType::i64}) CHECK(places_of(sparse, dtype) == expected);
  for (const DType dtype : kFloatTypes) CHECK(places_of(Tensor({4}, {-0.0, NAN, 0, -1}), dtype) == Values{1, 3});
  CHECK(places_of(Tensor({2}, {0, -0x1p63}), DType::i64) == Values{1});
  CHECK(places_of(Tensor({2, 70}), DType::f32).empty());
  CHECK(places_of(Tensor({0, 3}), DType::f32).empty());
}

Values kept_by(const ClassNmsParams& params, const Tensor& boxes, const Tensor& scores, const Tensor& limits = {}) {
  Rig rig(test_device());
  const View kept = rig.output(DType::i64, class_nms_shape(params, boxes.shape, scores.shape));
  rig.reserve_scratch(class_nms_scratch_bytes(test_device(), params, boxes.shape, scores.shape));
  class_nms(rig.queue(), params, {rig.input(boxes), rig.input(scores), rig.input(limits), kept});
  return rig.read(kept).values;
}

// Worse scores never affect better ones, so the limits can be applied to the reference's whole result.
Values expected_kept(const ClassNmsParams& params, const Tensor& boxes, const Tensor& scores) {
  const int64_t size = scores.shape[2], coordinates = boxes.shape[3];
  const auto capacity = static_cast<size_t>(class_nms_shape(params, boxes.shape, scores.shape).back());
  Values all;
  for (int64_t list = 0; list < scores.shape[0] * scores.shape[1]; ++list) {
    const double* first = &boxes.values[(boxes.shape[1] == 1 ? list / scores.shape[1] : list) * size * coordinates];
    const auto rings = reference::rings_of(Tensor({size, coordinates}, {first, first + size * coordinates}));
    const Values own(scores.values.begin() + list * size, scores.values.begin() + (list + 1) * size);
    Values kept = reference::nms(rings, own, {}, params.limits.iou_threshold);
    std::erase_if(kept, [&](double place) {
      const auto index = static_cast<int64_t>(place);
      int better = 0;
      for (int64_t other = 0; other < size; ++other) {
        better += other < index ? own[other] >= own[index] : own[other] > own[index];
      }
      return own[index] <= params.limits.score_threshold || better >= params.candidates;
    });
    kept.resize(capacity, -1);
    all.insert(all.end(), kept.begin(), kept.end());
  }
  return all;
}

TEST_CASE("class_nms agrees with the reference, on scores full of ties") {
  struct Case {
    ClassNmsParams params;
    int64_t images, classes, box_sets, size;
  };
  const Case cases[] = {{{}, 2, 2, 1, 300},
                        {{.limits = {20, 0.3f, 0.5f}}, 2, 3, 3, 130},
                        {{.limits = {INFINITY, 0.4f, -1}, .candidates = 70}, 1, 2, 1, 150},
                        {{.limits = {50, 0.3f, 0}}, 1, 1, 1, 200},
                        {{.limits = {9, 0.3f, 99}}, 1, 2, 1, 40},
                        {{.form = BoxForm::rotated, .limits = {INFINITY, 0.2f}}, 1, 2, 1, 270}};
  for (const Case& example : cases) {
    INFO(example.size, " boxes");
    const int coordinates = coordinates_of(example.params.form);
    Tensor boxes =
        rounded(scattered_boxes(example.images * example.box_sets * example.size, coordinates, 300, 1), DType::f32);
    boxes.shape = {example.images, example.box_sets, example.size, coordinates};
    const Tensor scores = random_tensor({example.images, example.classes, example.size}, 2, DType::bf16);
    CHECK(kept_by(example.params, boxes, scores) == expected_kept(example.params, boxes, scores));
  }
}

TEST_CASE("class_nms takes its limits from a tensor") {
  const Tensor boxes({1, 1, 4, 4}, {0, 0, 9, 9, 0, 0, 9, 8, 20, 20, 30, 30, 40, 40, 50, 50});
  const Tensor scores({1, 1, 4}, {0.5, 0.75, NAN, 0.25});
  const auto with = [&](const Values& limits) { return kept_by({}, boxes, scores, Tensor({3}, limits)); };
  CHECK(with({9, 0.5, NAN}) == Values{1, 3, 2, -1});
  CHECK(with({2, 0.9, 0}) == Values{1, 0, -1, -1});
  CHECK(with({9, -1, 0.125}) == Values{1, 3, -1, -1});
  CHECK(with({9, 0.5, 0.25}) == Values{1, -1, -1, -1});
  CHECK(with({-1, 0.5, 0}) == Values{-1, -1, -1, -1});
  CHECK_FAILS(class_nms_shape({}, {1, 2, 4, 4}, {1, 3, 4}), "expected [1, 1 or 3, 4, 4]");
}

}  // namespace
}  // namespace ws::testing
