#include <numbers>

#include "tests/support/nms_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using List = std::vector<double>;

constexpr double kDegree = std::numbers::pi / 180;
constexpr BoxForm kShapeForms[] = {BoxForm::corners, BoxForm::rotated, BoxForm::quadrilateral};

Tensor column(const List& values) { return {Shape{std::ssize(values)}, values}; }

List kept_of(const NmsParams& params, const List& boxes, const List& scores, DType dtype = DType::f32) {
  Rig rig(test_device());
  const int64_t count = std::ssize(scores);
  return NmsCall(rig, params, dtype, Tensor({count, coordinates_of(params.form)}, boxes), column(scores), {}, count + 2)
      .run();
}

// Whether a pair's IoU is within `margin` of `expected`, whichever is first, judged by the thresholds on either side.
bool has_iou(BoxForm form, const List& pair, double expected, double margin = 1e-5) {
  const auto keeps = [&](double threshold, size_t count) {
    const NmsParams params{form, static_cast<float>(threshold)};
    return kept_of(params, pair, {2, 1}).size() == count && kept_of(params, pair, {1, 2}).size() == count;
  };
  return expected == 0 ? keeps(0, 2) : keeps(expected + margin, 2) && keeps(std::max(0.0, expected - margin), 1);
}

TEST_CASE("nms agrees with the reference") {
  for (const BoxForm form : kShapeForms) {
    for (const int count : {0, 1, 33, 150}) {
      for_each_storage([&](Rig& rig, DType dtype) {
        INFO("form ", form, ", ", count, " boxes");
        const Tensor boxes = rounded(scattered_boxes(count, coordinates_of(form), 150, count), dtype);
        const Tensor scores = random_tensor({count}, 2, dtype);
        CHECK(NmsCall(rig, {form, 0.31f}, dtype, boxes, scores, {}, count).run() ==
              reference::nms(reference::rings_of(boxes), scores.values, {}, 0.31f));
      });
    }
  }
}

TEST_CASE("nms carries over from batch to batch, with classes, ties, a capacity and a score threshold") {
  constexpr int kCount = 2200;
  const Tensor scores = random_tensor({kCount}, 3, DType::bf16);
  Tensor classes(Shape{kCount});
  // These differ only above their low 32 bits.
  for (int i = 0; i < kCount; ++i) classes[i] = (i % 3 - 1) * 0x1p40;
  for (const BoxForm form : kShapeForms) {
    INFO("form ", form);
    Rig rig(test_device());
    const Tensor boxes = rounded(scattered_boxes(kCount, coordinates_of(form), 1200, 4), DType::f32);
    const auto run = [&](const Tensor& ids, int64_t capacity, std::optional<float> least) {
      return NmsCall(rig, {form, 0.25f, least}, DType::f32, boxes, scores, ids, capacity).run();
    };
    List expected = reference::nms(reference::rings_of(boxes), scores.values, {}, 0.25);
    CHECK(run({}, kCount, {}) == expected);
    if (form == BoxForm::quadrilateral) continue;
    expected = reference::nms(reference::rings_of(boxes), scores.values, classes.values, 0.25);
    CHECK(run(classes, kCount, {}) == expected);
    for (const int capacity : {0, 1, 1100}) {
      CHECK(run(classes, capacity, {}) == List(expected.begin(), expected.begin() + capacity));
    }
    std::erase_if(expected, [&](double index) { return scores[static_cast<int64_t>(index)] <= 0.5; });
    CHECK(run(classes, kCount, 0.5f) == expected);
  }
}

TEST_CASE("a suppressed box suppresses nothing, however long the chain") {
  List boxes, scores, expected;
  for (int i = 0; i < 1100; ++i) {
    boxes.insert(boxes.end(), {i * 1.0, 0, i + 4.0, 1});
    scores.push_back(-i);
    if (i % 2 == 0) expected.push_back(i);
  }
  CHECK(kept_of({}, boxes, scores) == expected);
}

TEST_CASE("nms puts equal scores in index order and NaN last, and keeps an IoU equal to the threshold") {
  List apart;
  for (int i = 0; i < 7; ++i) apart.insert(apart.end(), {i * 2.0, 0, i * 2.0 + 1, 1});
  const List scores{NAN, -0.0, -INFINITY, 0.0, INFINITY, -NAN, 1};
  CHECK(kept_of({}, apart, scores) == List{4, 6, 1, 3, 2, 0, 5});
  CHECK(kept_of({.score_threshold = 0.0f}, apart, scores) == List{4, 6});
  CHECK(kept_of({.score_threshold = INFINITY}, apart, scores).empty());
  CHECK(kept_of({BoxForm::corners, 0.3f}, {0, 0, 10, 1, 0, 0, 3, 1}, {2, 1}) == List{0, 1});
  CHECK(kept_of({BoxForm::rotated, 0.5f}, {0, 0, 4, 2, 0, 1, 0, 2, 2, 0}, {2, 1}) == List{0, 1});
  CHECK(kept_of({BoxForm::quadrilateral, 0.5f}, {0, 0, 4, 0, 4, 2, 0, 2, 0, 0, 2, 0, 2, 2, 0, 2}, {2, 1}) ==
        List{0, 1});
}

TEST_CASE("the forms of upright boxes") {
  CHECK(has_iou(BoxForm::corners, {0, 0, 1, 1, 1, 0, 2, 1}, 0));
  CHECK(has_iou(BoxForm::inclusive_corners, {0, 0, 1, 1, 1, 0, 2, 1}, 1.0 / 3));
  CHECK(has_iou(BoxForm::corners, {0, 0, 2, 2, 2, 2, 0, 0}, 0));
  CHECK(has_iou(BoxForm::unordered_corners, {0, 2, 2, 0, 2, 0, 0, 1}, 0.5));
}

TEST_CASE("a shape with a wild coordinate overlaps nothing") {
  const std::pair<BoxForm, List> shapes[] = {{BoxForm::corners, {0, 0, 9, 9}},
                                             {BoxForm::unordered_corners, {0, 0, 9, 9}},
                                             {BoxForm::rotated, {4, 4, 9, 9, 1}},
                                             {BoxForm::quadrilateral, {0, 0, 9, 1, 8, 9, 1, 8}}};
  for (const auto& shape : shapes) {
    for (size_t at = 0; at < shape.second.size(); ++at) {
      for (const double wild : List{NAN, INFINITY, -INFINITY, 3e38}) {
        INFO("form ", shape.first, ", coordinate ", at, " is ", wild);
        List boxes = shape.second;
        for (int copy = 0; copy < 2; ++copy) boxes.insert(boxes.end(), shape.second.begin(), shape.second.end());
        boxes[at] = wild;
        CHECK(kept_of({shape.first, 0.01f}, boxes, {3, 2, 1}) == List{0, 1});
        CHECK(kept_of({shape.first, 0.01f}, boxes, {1, 2, 3}) == List{2, 0});
      }
    }
  }
  CHECK(has_iou(BoxForm::rotated, {0, 0, -4, -4, 0, 0, 0, 4, 4, 0}, 0));
  CHECK(has_iou(BoxForm::rotated, {0, 0, 4, 0, 1, 0, 0, 4, 0, 1}, 0));
}

TEST_CASE("half-precision coordinates do not overflow") {
  CHECK(kept_of({}, {0, 0, 300, 300, 0, 0, 300, 290}, {0.9, 0.8}, DType::f16) == List{0});
  CHECK(kept_of({BoxForm::quadrilateral}, {0, 0, 300, 0, 300, 300, 0, 300, 0, 0, 300, 0, 300, 290, 0, 290}, {0.9, 0.8},
                DType::f16) == List{0});
  const List boxes{233.25, 276,    160,     50.625,  -3.0371, 233.625, 276.75, 160.875, 52.6562, -2.998,
                   261,    326.25, 146.625, 46.4062, -2.9844, 261,     326.75, 147.375, 47.9062, -2.9648};
  CHECK(kept_of({BoxForm::rotated_clockwise}, boxes, {.9858, .6021, .9854, .9453}, DType::f16) == List{0, 2});
}

TEST_CASE("rotated IoU: coincident edges, the sign of the angle, and extreme scales") {
  CHECK(has_iou(
      BoxForm::rotated,
      {2563.74462890625, 1436.7901611328125, 2174.703369140625, 214.095001220703125, 115.11834716796875 * kDegree,
       2563.74462890625, 1436.790283203125, 2174.702880859375, 214.0949554443359375, 115.11835479736328 * kDegree},
      0.999999));
  const double w = 180.6422271729, h = 136.3633728027, angle = 0.9559648633;
  CHECK(has_iou(BoxForm::rotated, {0, 0, w, h, angle, 0, 0, w, h, angle}, 1));
  CHECK(has_iou(BoxForm::rotated, {0, 0, w, h, angle, 0, 0, h, w, angle + 90 * kDegree}, 1));
  const List apart{160, 153, 230, 23, -37 * kDegree, 190, 127, 80, 21, -46 * kDegree};
  CHECK(has_iou(BoxForm::rotated, apart, 0));
  CHECK(has_iou(BoxForm::rotated_clockwise, apart, 0.26549));
  const List diagonal{0, 0, 10, 2, 45 * kDegree, 2, -2, 10, 2, 45 * kDegree};
  CHECK(has_iou(BoxForm::rotated, diagonal, 0.55904));
  CHECK(has_iou(BoxForm::rotated_clockwise, diagonal, 0));
  CHECK(has_iou(BoxForm::rotated,
                {1010.5, 860.00012207, 12.20655537, 48.82622528, 55.00798035 * kDegree, 1022, 870.49993896, 10.81665134,
                 43.26660919, 56.30992889 * kDegree},
                0.36876));
  for (const double side : {1e-12, 1.0, 1e15}) {
    CHECK(has_iou(BoxForm::rotated, {1e7, -1e7, side, side, 1000, 1e7, -1e7, side, side / 2, 1000}, 0.5));
  }
}

TEST_CASE("quadrilaterals may be concave or triangles, but may not cross") {
  CHECK(has_iou(BoxForm::quadrilateral, {0, 0, 4, 0, 4, 4, 0, 4, 0, 0, 4, 0, 1, 1, 0, 4}, 0.25));
  CHECK(has_iou(BoxForm::quadrilateral, {0, 0, 4, 0, 4, 4, 0, 4, 0, 0, 0, 4, 4, 0, 4, 0}, 0.5));
  CHECK(has_iou(BoxForm::quadrilateral, {0, 0, 4, 0, 4, 4, 0, 4, 0, 0, 4, 0, 1, 4, 3, 4}, 0));
}

TEST_CASE("the IoU of random shapes is the reference's") {
  for (const BoxForm form : kShapeForms) {
    for (uint32_t seed = 0; seed < 60; ++seed) {
      INFO("form ", form, ", seed ", seed);
      const Tensor pair = rounded(scattered_boxes(2, coordinates_of(form), 90, seed), DType::f32);
      const auto rings = reference::rings_of(pair);
      const double expected = reference::iou(rings[0], rings[1]);
      CHECK(has_iou(form, pair.values, expected < 1e-12 ? 0 : expected, 2e-6));
    }
  }
}

TEST_CASE("locality-aware nms agrees with the reference") {
  for (const auto& sizes : {std::pair{0, 1}, {1, 1}, {70, 2}, {200, 40}}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      INFO(sizes.first, " rows");
      reference::ScoredQuads rows = word_runs(sizes.first, sizes.second, 120, 5);
      rows = {rounded(rows.quads, dtype), rounded(rows.scores, dtype)};
      const auto actual = LocalityNmsCall(rig, {0.3f, 0.25f}, dtype, rows, sizes.first + 3).run();
      const auto expected = reference::locality_nms(rows.quads, rows.scores, 0.3f, 0.25);
      CHECK(relative_error(actual.quads, expected.quads) <= tolerance(DType::f32));
      CHECK(relative_error(actual.scores, expected.scores) <= tolerance(DType::f32));
    });
  }
}

TEST_CASE("locality-aware nms follows long runs and long gaps") {
  Rig rig(test_device());
  reference::ScoredQuads rows = word_runs(1100, 500, 900, 6);
  std::fill_n(rows.scores.values.begin(), 70, 0);
  std::fill_n(rows.scores.values.begin() + 400, 300, 0);
  const auto expected = reference::locality_nms(rows.quads, rows.scores, 0.3f, 0);
  const auto actual = LocalityNmsCall(rig, {}, DType::f32, rows, 20).run();
  CHECK(relative_error(actual.quads, expected.quads) <= tolerance(DType::f32));
  CHECK(relative_error(actual.scores, expected.scores) <= tolerance(DType::f32));
}

TEST_CASE("locality-aware nms pairs shifted vertices, and passes over bad scores") {
  Rig rig(test_device());
  const List square{0, 0, 10, 0, 10, 10, 0, 10}, shifted{10, 0, 10, 10, 0, 10, 0, 0};
  List quads = square;
  quads.insert(quads.end(), 24, 99);
  quads.insert(quads.end(), shifted.begin(), shifted.end());
  quads.insert(quads.end(), 8, NAN);
  const reference::ScoredQuads rows{Tensor({6, 8}, quads), column({1, NAN, -1, INFINITY, 1, 0.5})};
  CHECK(LocalityNmsCall(rig, {}, DType::f32, rows, 6).run().scores.values == List{2, 0.5});
  CHECK(LocalityNmsCall(rig, {}, DType::f32, rows, 1).run().quads.values == square);
  CHECK(LocalityNmsCall(rig, {}, DType::f32, rows, 0).run().scores.empty());
}

TEST_CASE("nms scratch is linear, and never falls") {
  size_t before = 0;
  for (int64_t count = 1; count <= Shape::kMaxSize; count += count / 3 + 1) {
    const size_t bytes = locality_nms_scratch_bytes(test_device(), count);
    CHECK(bytes >= before);
    CHECK(bytes <= 256 * static_cast<size_t>(count) + (1 << 18));
    before = bytes;
  }
}

TEST_CASE("nms says what is wrong with its arguments") {
  Rig rig(test_device());
  const Tensor boxes({2, 4}), scores(Shape{2}), three(Shape{3});
  CHECK_FAILS(NmsCall(rig, {BoxForm::rotated}, DType::f32, boxes, scores, {}, 2).run(), "expected [n, 5]");
  CHECK_FAILS(NmsCall(rig, {}, DType::f32, boxes, three, {}, 2).run(), "scores is f32 [3], expected f32 [2]");
  CHECK_FAILS(NmsCall(rig, {}, DType::f32, boxes, scores, three, 2).run(), "classes is i64 [3]");
  CHECK_FAILS(NmsCall(rig, {.iou_threshold = NAN}, DType::f32, boxes, scores, {}, 2).run(), "iou_threshold is nan");
  CHECK_FAILS(LocalityNmsCall(rig, {0.3f, -1}, DType::f32, {Tensor({2, 8}), scores}, 2).run(), "score_threshold is -1");
  const NmsCall call(rig, {}, DType::f32, boxes, scores, {}, 2);
  rig.reserve_scratch(64);
  CHECK_FAILS(call.run(), "scratch has 64 bytes");
}

TEST_SUITE("slow") {
  TEST_CASE("nms keeps 30,000 boxes that are apart" * doctest::skip()) {
    List boxes, order(30000);
    std::iota(order.begin(), order.end(), 0);
    for (const double i : order) boxes.insert(boxes.end(), {2 * i, 0, 2 * i + 1, 1});
    CHECK(kept_of({}, boxes, List(order.size(), 1)) == order);
  }
}

}  // namespace
}  // namespace ws::testing
