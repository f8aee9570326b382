#include "kernels/boxes/boxes.h"

#include "tests/reference/regions.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

const Tensor kAnchors({3, 2}, {40, 20, 30, 30, 25, 70});

Tensor run_proposals(Rig& rig, DType dtype, const ProposalParams& params, const Tensor& logits, const Tensor& codes) {
  const View rois = rig.output(DType::f32, {logits.shape[0] * params.capacity, 5});
  rig.reserve_scratch(proposals_scratch_bytes(test_device(), params, logits.shape));
  proposals(rig.queue(), params, {16 * static_cast<float>(logits.shape[1]), 16 * static_cast<float>(logits.shape[2])},
            {rig.input(logits, dtype), rig.input(codes, dtype), rig.input(kAnchors), rois});
  return rig.read(rois);
}

TEST_CASE("proposals agree with the reference") {
  struct Example {
    int64_t images;
    int candidates, capacity;
  };
  for (const DType dtype : kFloatTypes) {  // The 16-bit types bring ties.
    for (const Example& example : {Example{1, 60, 20}, Example{2, 30, 40}, Example{3, 500, 200}}) {
      Rig rig(test_device(), true);
      const Tensor logits = random_tensor({example.images, 5, 7, 3}, 1, dtype);
      const Tensor codes = random_tensor({example.images, 5, 7, 12}, 2, dtype, 0.4);
      CHECK(relative_error(run_proposals(rig, dtype, {16, example.candidates, example.capacity, 0.4f}, logits, codes),
                           reference::proposals(logits, codes, kAnchors, example.candidates, example.capacity, 0.4)) <=
            1e-5);
    }
  }
}

TEST_CASE("proposals from values that are not numbers") {
  Rig rig(test_device());
  const ProposalParams params{16, 9, 2};
  const Tensor wild({1, 1, 1, 12}, {NAN, NAN, NAN, NAN, 0, 0, INFINITY, 1e30, INFINITY, -1e30, -INFINITY, 0});
  CHECK(run_proposals(rig, DType::f32, params, Tensor({1, 1, 1, 3}, NAN), wild).values ==
        std::vector<double>{-1, 0, 0, 0, 0, -1, 0, 0, 0, 0});
  CHECK(run_proposals(rig, DType::f32, params, Tensor({1, 1, 1, 3}, {1, 3, 2}), wild).values ==
        std::vector<double>{0, 0, 0, 15, 15, 0, 15, 0, 15, 0});
  CHECK_FAILS(run_proposals(rig, DType::f32, params, Tensor({1, 1, 1, 2}), wild),
              "codes is f32 [1, 1, 1, 12], expected");
  CHECK_FAILS(run_proposals(rig, DType::f32, {16, 0, 2}, Tensor({1, 1, 1, 3}), wild), "expected at least 1");
}

TEST_CASE("refine_rois decodes each class's box, and marks the unused RoIs") {
  const Tensor rois({4, 5}, {0, 10, 20, 49, 39, -1, 0, 0, 0, 0, 1, 0, 0, 99, 59, 1, 70.5, 3.25, 90, 50});
  for (const int64_t box_sets : {1, 3}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor probabilities = random_tensor({4, 4}, 1, dtype),
                   codes = random_tensor({4, 4 * box_sets}, 2, dtype, 2);
      const RefinementTensors io{rig.input(rois), rig.input(probabilities, dtype), rig.input(codes, dtype),
                                 rig.output(DType::f32, {2, box_sets, 2, 4}), rig.output(DType::f32, {2, 3, 2})};
      refine_rois(rig.queue(), {}, {60, 100}, io);
      const Tensor boxes =
          reference::tabulate(io.boxes.shape, [&](int64_t image, int64_t set, int64_t rank, int64_t i) {
            const int64_t row = 2 * image + rank;
            const auto roi = reference::corners_at(rois, 5 * row + 1),
                       code = reference::corners_at(codes, 4 * (row * box_sets + set));
            return reference::decoded({roi[0], roi[1], roi[2] + 1, roi[3] + 1},
                                      {0.1 * code[0], 0.1 * code[1], 0.2 * code[2], 0.2 * code[3]}, 60, 100)[i];
          });
      const Tensor scores = reference::tabulate({1, 2, 3, 2}, [&](int64_t, int64_t image, int64_t label, int64_t rank) {
        return 2 * image + rank == 1 ? -1 : probabilities[4 * (2 * image + rank) + 1 + label];
      });
      CHECK(relative_error(rig.read(io.boxes), boxes) <= 1e-6);
      CHECK(rig.read(io.scores).values == scores.values);
    });
  }
}

reference::Detections run_selection(const DetectionParams& params, const Tensor& boxes, const Tensor& scores,
                                    const Tensor& framing = {}, const Tensor& min_score = {}) {
  Rig rig(test_device());
  const int64_t images = scores.shape[0], most = params.capacity;
  const DetectionTensors io{rig.input(boxes),
                            rig.input(scores),
                            rig.input(framing),
                            rig.input(min_score),
                            rig.output(DType::f32, {images, most, 4}),
                            rig.output(DType::f32, {images, most}),
                            rig.output(DType::i64, {images, most}),
                            rig.output(DType::i64, {images})};
  rig.reserve_scratch(detections_scratch_bytes(test_device(), params, boxes.shape, scores.shape));
  select_detections(rig.queue(), params, io);
  return {rig.read(io.boxes), rig.read(io.scores), rig.read(io.labels), rig.read(io.counts)};
}

TEST_CASE("select_detections agrees with the reference") {
  for (const int64_t box_sets : {1, 3}) {
    Tensor boxes = random_tensor({2, box_sets, 25, 4}, 1, DType::f16, 10),
           scores = random_tensor({2, 3, 25}, 2, DType::bf16);
    for (int64_t i = 0; i < boxes.shape.count(); ++i)
      boxes[i] = static_cast<float>(i % 4 < 2 ? boxes[i] : boxes[i - 2] + 12 + std::abs(boxes[i]));
    scores[3] = NAN;
    scores[30] = scores[60] = scores[5] = 4;
    for (const auto& [capacity, least] : {std::pair(7, 0.0f), {100, 0.25f}, {9, 3.5f}, {9, 9.0f}}) {
      const reference::Detections expected = reference::detections(boxes, scores, 0.3, least, capacity);
      for (const reference::Detections& found :
           {run_selection({0.3f, least, capacity}, boxes, scores),
            run_selection({0.3f, 0.5f, capacity}, boxes, scores, {}, Tensor({1}, least))}) {
        CHECK(found.counts.values == expected.counts.values);
        CHECK(found.labels.values == expected.labels.values);
        CHECK(found.scores.values == expected.scores.values);
        CHECK(found.boxes.values == expected.boxes.values);
      }
    }
  }
}

TEST_CASE("select_detections scales each image's boxes, and keeps them inside it") {
  const Tensor boxes({2, 1, 1, 4}, {1, 2, 3, 4, 1, 2, 3, 4}), framing({2, 4}, {2, 3, 100, 100, 10, 10, 25, 35});
  CHECK(run_selection({0.3f, 0, 1}, boxes, Tensor({2, 1, 1}, 1), framing).boxes.values ==
        std::vector<double>{2, 6, 6, 12, 10, 20, 25, 35});
  CHECK(run_selection({}, Tensor({1, 1, 0, 4}), Tensor({1, 2, 0})).counts.values == std::vector<double>{0});
}

}  // namespace
}  // namespace ws::testing
