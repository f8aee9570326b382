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
    // The CPU rounds offsets after pooling, so in 16 bits they are the same at every pixel.
    for (Tensor* offsets : {&score_offsets, &box_offsets}) {
      for (int64_t i = 0; dtype != DType::f32 && i < offsets->shape.count(); ++i)
        (*offsets)[i] = (*offsets)[i % offsets->shape[3]];
    }
  }

  Tensor in_blocks() const {
    const int64_t classes = params.classes, block = params.block_channels();
    return reference::tabulate({2, 6, 9, bins * block}, [&](int64_t image, int64_t y, int64_t x, int64_t channel) {
      const int64_t bin = channel / block, slot = channel % block, offset = slot - classes - 4;
      const auto plane = [&](const Tensor& map, int64_t index) { return map.at(image, y, x, index * bins + bin); };
      if (offset < 0) return slot < classes ? plane(scores, slot) : plane(boxes, slot - classes);
      const int64_t axis = offset / (classes + 1), label = offset % (classes + 1);
      return label < classes ? plane(score_offsets, 2 * label + axis) : plane(box_offsets, axis);
    });
  }

  VoteParams params;
  int64_t bins;
  Tensor scores, boxes, score_offsets, box_offsets;
};

// The features are the maps less `bias`, in reverse order, so that the convolution is exact in every type.
std::pair<Tensor, Tensor> run_vote(Rig& rig, DType dtype, const VoteParams& params, const Tensor& maps,
                                   const Tensor& rois, float bias = 0) {
  const int64_t channels = maps.shape[3];
  const Tensor features = reference::tabulate(maps.shape, [&](int64_t image, int64_t y, int64_t x, int64_t c) {
    return maps.at(image, y, x, channels - 1 - c) - bias;
  });
  std::vector<float> weight(channels * channels), biases(channels, bias);
  for (int64_t c = 0; c < channels; ++c) weight[c * channels + channels - 1 - c] = 1;
  const VoteFilter filter =
      pack_vote_filter(test_device(), dtype, params, {weight.data(), DType::f32, {channels, channels, 1, 1}},
                       {biases.data(), DType::f32, {channels}});
  const VoteTensors io{rig.input(features, dtype), rig.input(rois),
                       rig.output(DType::f32, {rois.shape[0], params.classes}),
                       rig.output(DType::f32, {rois.shape[0], 4})};
  rig.reserve_scratch(ps_vote_scratch_bytes(test_device(), filter, maps.shape, rois.shape[0]));
  ps_vote(rig.queue(), filter, io);
  return {rig.read(io.logits), rig.read(io.codes)};
}

// With an offset_scale of 0.1, coarse offsets would put samples exactly on the border.
TEST_CASE("ps_vote agrees with pooling the four maps one by one") {
  for (const VoteParams& params : {VoteParams{2, true, 4, 4, 0.0625f, 0.107f},
                                   VoteParams{30, true, 2, 3, 0.0625f, 0.113f}, VoteParams{14, false, 3, 1, 0.0625f}}) {
    for (const DType dtype : kFloatTypes) {
      INFO(params.classes, " classes in ", std::string(name_of(dtype)));
      Rig rig(test_device(), true);
      const Maps maps(params, dtype);
      const auto [logits, codes] = run_vote(rig, dtype, params, maps.in_blocks(), kRois, dtype == DType::f32 ? 2 : 0);
      const auto expected = [&](const Tensor& values, const Tensor& offsets) {
        return reference::voted(values, offsets, kRois, params.bins, params.samples, params.offset_scale);
      };
      CHECK(relative_error(logits, expected(maps.scores, maps.score_offsets)) <= 2e-5);
      CHECK(relative_error(codes, expected(maps.boxes, maps.box_offsets)) <= 2e-5);
    }
  }
}

TEST_CASE("ps_vote gives each of many RoIs its own offsets") {
  const VoteParams params{1, true, 2, 2, 0.0625f};
  const Maps maps(params, DType::f32);
  Tensor rois({250, 5});
  for (int64_t i = 0; i < rois.shape.count(); ++i) rois[i] = kRois[i % 25];
  Rig rig(test_device());
  CHECK(relative_error(run_vote(rig, DType::f32, params, maps.in_blocks(), rois).first,
                       reference::voted(maps.scores, maps.score_offsets, rois, 2, 2, 0.1)) <= 2e-5);
}

TEST_CASE("ps_vote gives zeros for wild offsets and RoIs, and refuses the wrong weights") {
  Rig rig(test_device());
  const VoteParams params{1, true, 1, 2};
  const Tensor rois({3, 5}, {0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, NAN, 0, INFINITY, 0});
  for (const double offset : {1e30, -1e30}) {
    const auto [logits, codes] =
        run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}, {9, 1, 2, 3, 4, offset, 0, 0, 0}), rois);
    CHECK(logits.values == std::vector<double>{0, 0, 0});
    CHECK(codes.values == std::vector<double>{1, 2, 3, 4, 0, 0, 0, 0, 0, 0, 0, 0});
  }
  const Tensor beside({1, 5}, {0, 2, 0, 2, 0});  // Its offset would bring it back, but it pools none.
  CHECK(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}, {9, 0, 0, 0, 0, -18, 0, 0, 0}), beside, -18).first[0] ==
        0);
  CHECK_NOTHROW(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}, NAN), rois));
  CHECK(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 9}), Tensor({0, 5})).first.empty());
  CHECK_FAILS(run_vote(rig, DType::f32, params, Tensor({1, 1, 1, 8}), rois), "expected f32 [9, 8, 1, 1]");
}

}  // namespace
}  // namespace ws::testing
