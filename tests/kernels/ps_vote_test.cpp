#include "kernels/ps_vote/ps_vote.h"

#include "tests/reference/regions.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

// Inside, over two borders, of one pixel, the whole image, outside, and unused.
const Tensor kRois({6, 5}, {0, 21, 13, 110, 75, 1, -30, 41,  60,  140, 1,  50, 50, 50, 50,
                            0, 0,  0,  143, 95, 0, 500, 500, 600, 600, -1, 0,  0,  0,  0});

// R-FCN's four maps, as its paper lays them out.
struct Maps {
  Maps(const VoteParams& params, DType dtype) : params(params), bins(int64_t{params.bins} * params.bins) {
    const auto planes = [&](int64_t count, uint32_t seed, double deviation) {
      return random_tensor({2, 6, 9, count * bins}, seed, dtype, deviation);
    };
    scores = planes(params.classes, 1, 1);
    boxes = planes(4, 2, 1);
    if (!params.deformable) return;
    score_offsets = planes(int64_t{2} * params.classes, 3, 4);
    box_offsets = planes(2, 4, 4);
  }

  // With three channels of padding.
  Tensor in_blocks() const {
    const int64_t classes = params.classes, block = params.block_channels();
    return reference::tabulate({2, 6, 9, bins * block + 3}, [&](int64_t image, int64_t y, int64_t x, int64_t channel) {
      const int64_t bin = channel / block, slot = channel % block, offset = slot - classes - 4;
      const auto plane = [&](const Tensor& map, int64_t index) { return map.at(image, y, x, index * bins + bin); };
      if (bin >= bins) return double{NAN};
      if (offset < 0) return slot < classes ? plane(scores, slot) : plane(boxes, slot - classes);
      const int64_t axis = offset / (classes + 1), label = offset % (classes + 1);
      return label < classes ? plane(score_offsets, 2 * label + axis) : plane(box_offsets, axis);
    });
  }

  VoteParams params;
  int64_t bins;
  Tensor scores, boxes, score_offsets, box_offsets;
};

std::pair<Tensor, Tensor> run_vote(Rig& rig, DType dtype, const VoteParams& params, const Tensor& maps,
                                   const Tensor& rois) {
  const VoteTensors io{rig.input(maps, dtype), rig.input(rois), rig.output(DType::f32, {rois.shape[0], params.classes}),
                       rig.output(DType::f32, {rois.shape[0], 4})};
  rig.reserve_scratch(ps_vote_scratch_bytes(test_device(), params, maps.shape, rois.shape[0]));
  ps_vote(rig.queue(), params, io);
  return {rig.read(io.logits), rig.read(io.codes)};
}

TEST_CASE("ps_vote agrees with pooling the four maps one by one") {
  for (const VoteParams& params : {VoteParams{3, true, 7, 4, 0.0625f}, VoteParams{30, true, 2, 3, 0.0625f},
                                   VoteParams{14, false, 3, 1, 0.0625f}}) {
    for (const DType dtype : kFloatTypes) {
      INFO(params.classes, " classes in ", std::string(name_of(dtype)));
      Rig rig(test_device(), true);
      const Maps maps(params, dtype);
      const auto [logits, codes] = run_vote(rig, dtype, params, maps.in_blocks(), kRois);
      CHECK(relative_error(
                logits, reference::voted(maps.scores, maps.score_offsets, kRois, params.bins, params.samples)) <= 2e-5);
      CHECK(relative_error(codes, reference::voted(maps.boxes, maps.box_offsets, kRois, params.bins, params.samples)) <=
            2e-5);
    }
  }
}

TEST_CASE("ps_vote gives zeros for wild offsets and RoIs, and refuses too few channels") {
  Rig rig(test_device());
  const VoteParams params{1, true, 1, 2};
  const Tensor rois({3, 5}, {0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, NAN, 0, INFINITY, 0});
  for (const double offset : {1e30, -1e30, double{NAN}}) {
    const auto [logits, codes] =
        run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}, {9, 1, 2, 3, 4, offset, 0, 0, 0}), rois);
    CHECK(logits.values == std::vector<double>{0, 0, 0});
    CHECK(codes.values == std::vector<double>{1, 2, 3, 4, 0, 0, 0, 0, 0, 0, 0, 0});
  }
  CHECK(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}), Tensor({0, 5})).first.empty());
  CHECK_FAILS(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 8}), rois), "at least 9 channels");
}

}  // namespace
}  // namespace ws::testing
