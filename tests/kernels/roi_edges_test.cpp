// The RoI operators on the inputs that have broken other libraries.
#include <cfloat>

#include "tests/support/roi_cases.h"

namespace ws::testing {
namespace {

RoiCase small_case(RoiOp op, int64_t rois = 3) { return {{op, 2, 2}, {2, 6, 7, 2}, rois, {2, 5}}; }

void check_gives_nothing(const RoiParams& params, const reference::Roi& data) {
  Rig rig(test_device());
  CHECK(all_zero(RoiCall(rig, params, data).forward()));
  for_each_backward_mode(params, [&](const RoiParams& mode) {
    const auto gradients = RoiCall(rig, mode, data).backward(Tensor(data.output_shape(), 1));
    CHECK(all_zero(gradients.features));
    CHECK(all_zero(gradients.offsets));
  });
}

TEST_CASE("no RoIs, or no pixels, give zero gradients") {
  CHECK(roi_shape({RoiOp::ps_pool, 7, 7}, {1, 8, 8, 49}, 0) == Shape{0, 7, 7, 1});
  for_each_roi_op([](RoiOp op) {
    const RoiParams params = small_case(op).params;
    check_gives_nothing(params, seeded_roi(small_case(op, 0)));
    for (const Shape& shape : {Shape{2, 0, 7, 4}, Shape{2, 6, 0, 4}, Shape{2, 6, 7, 0}, Shape{0, 6, 7, 4}}) {
      reference::Roi data = seeded_roi(small_case(op, shape[0]));
      data.features = Tensor(shape);
      check_gives_nothing(params, data);
    }
  });
}

TEST_CASE("a RoI or an offset that is not finite gives nothing") {
  for_each_roi_op([](RoiOp op) {
    const int columns = roi_columns(op);
    const double faults[] = {NAN, -INFINITY, INFINITY};
    const RoiCase example = small_case(op, 3 * columns - 1);  // All but an image of +inf.
    reference::Roi data = seeded_roi(example);
    for (int k = 0; k < example.rois; ++k) data.rois[k * columns + columns - 1 - k / 3] = faults[k % 3];
    check_gives_nothing(example.params, data);
    if (data.offsets.empty()) return;
    data = seeded_roi(example);
    for (int64_t pair = 0; pair < data.offsets.shape.count() / 2; ++pair)
      data.offsets[2 * pair + pair % 2] = faults[pair % 3];
    check_gives_nothing(example.params, data);
  });
}

TEST_CASE("huge RoIs and offsets take no longer than the map, and stay inside it") {
  for_each_roi_op([](RoiOp op) {
    for (const int ratio : {0, 2}) {
      RoiCase example = small_case(op, 32);
      example.params.sampling_ratio = ratio;
      reference::Roi data = seeded_roi(example);
      const double sizes[] = {3e4, 3e9, 1e20, FLT_MAX};
      for (int k = 0; k < 32; ++k) {
        for (int column = 1; column <= 4; ++column) {
          const bool negative = column <= 2 && k % 8 != 0;
          if ((k / 4 + 8) >> (4 - column) & 1)
            data.rois[k * roi_columns(op) + column] = sizes[k % 4] * (negative ? -1 : 1);
        }
        if (!data.offsets.empty() && k % 3 == 0) data.offsets[8 * k] = sizes[k % 4];
        if (is_rotated(op) && k % 3 == 0) data.rois[6 * k + 5] = sizes[k % 4];
      }
      for (const int k : {1, 2, 3}) {  // These hold the whole map.
        for (int column = 1; column <= 4; ++column) {
          data.rois[k * roi_columns(op) + column] = column > 2 ? sizes[k - 1] : is_rotated(op) ? 3 : -sizes[k - 1];
        }
      }
      const auto finite = [](const Tensor& tensor) { return relative_error(tensor, tensor) == 0; };
      Rig rig(test_device());
      CHECK(finite(RoiCall(rig, example.params, data).forward()));
      for_each_backward_mode(example.params, [&](const RoiParams& mode) {
        CHECK(finite(RoiCall(rig, mode, data).backward(Tensor(data.output_shape(), 1)).features));
      });
    }
  });
  // 65 x 65 of the 2^40 samples are within a pixel of the map.
  const Tensor mean = pooled({}, Tensor({1, 63, 63, 1}, 1), one_roi({0, -0x1p19, -0x1p19, 0x1p19, 0x1p19}));
  CHECK(relative_error(mean, Tensor(mean.shape, 65 * 65 * 0x1p-40)) <= 1e-4);
}

TEST_CASE("a RoI in no image reads nothing") {
  for_each_roi_op([](RoiOp op) {
    for (const double image : {-1.0, -3e9, 2.0, 3e9, double{INFINITY}}) {
      const RoiCase example = small_case(op, 1);
      reference::Roi data = seeded_roi(example);
      data.rois[0] = image;
      if (image < 0 || test_device().is_cuda()) {
        check_gives_nothing(example.params, data);
      } else {
        CHECK_FAILS(pooled(example.params, data.features, data.rois), "but the batch has 2");
      }
    }
  });
}

TEST_CASE("RoI operators refuse what they cannot mean") {
  const Tensor map({1, 8, 8, 6}), roi = one_roi({0, 0, 0, 3, 3});
  for_each_roi_op([&](RoiOp op) {
    CHECK_FAILS(pooled({op}, map, one_roi({0, 0, 3, 3})), "rois is [1, 4], expected [K, ");
  });
  CHECK_FAILS(pooled({RoiOp::ps_pool, 2, 2}, map, roi), "6 channels, expected a multiple of the 2 x 2");
  CHECK_FAILS(pooled({RoiOp::align, 0}, map, roi), "height is 0");
  CHECK_FAILS(pooled({RoiOp::align, 1, 1, NAN}, map, roi), "spatial_scale is nan");
  CHECK_FAILS(pooled({RoiOp::align, 1, 1, 1, 1 << 20}, map, roi), "sampling_ratio is 1048576");
  CHECK_FAILS(pooled({RoiOp::align}, map, roi, Tensor({1, 1, 1, 2})), "not deformable");
  CHECK_FAILS(pooled({RoiOp::deform_pool}, map, roi, Tensor({2, 1, 1, 2})), "offsets is [2, 1, 1, 2]");
  CHECK_FAILS(pooled({RoiOp::deform_pool}, map, roi, Tensor({1, 1, 1, 8})), "4 classes");
  Rig rig(test_device());
  RoiCall call(rig, {RoiOp::align_max}, roi_reference({}, map, roi));
  CHECK_FAILS(call.backward(Tensor({1, 1, 1, 6})), "no backward pass");
  call.inputs.rois = rig.input(roi, DType::f16);
  CHECK_FAILS(call.launch(), "rois is f16");
  RoiCall starved(rig, {RoiOp::ps_pool, 2, 3}, roi_reference({}, map, roi));
  rig.reserve_scratch(64);
  CHECK_FAILS(starved.launch(), "scratch has 64 bytes");
}

TEST_CASE("in RoI max pooling the first of equals wins, and NaN never does") {
  for (const RoiOp op : {RoiOp::max_pool, RoiOp::max_pool_mmcv}) {
    for_each_backward_mode({op}, [](const RoiParams& params) {
      Rig rig(test_device());
      const Tensor map({1, 2, 2, 2}, {NAN, NAN, 7, -INFINITY, 7, NAN, NAN, NAN});
      RoiCall call(rig, params, roi_reference(params, map, one_roi({0, 0, 0, 1, 1})));
      CHECK(call.forward().values == std::vector<double>{7, -FLT_MAX});
      CHECK(call.backward(Tensor({1, 1, 1, 2}, 3)).features.values == std::vector<double>{0, 0, 3, 0, 0, 0, 0, 0});
    });
  }
}

TEST_CASE("half-precision features keep fractions of large RoI coordinates") {
  for_each_roi_op([](RoiOp op) {
    for (const DType dtype : {DType::f16, DType::bf16}) {
      const RoiParams params{op, 1, 1, 1, 2};
      const Tensor roi =
          is_rotated(op) ? one_roi({0, 2051.375, 0.5, 1.25, 1, 0}) : one_roi({0, 2050.75, 0, 2053.25, 1});
      const reference::Roi data = roi_reference(params, random_tensor({1, 2, 2060, 2}, 1, dtype), roi);
      Rig rig(test_device());
      CHECK(relative_error(RoiCall(rig, params, data, dtype).forward(), data.forward()) <= tolerance(dtype));
    }
  });
}

TEST_CASE("f16 RoI gradients are summed in fp32, and report an overflow") {
  for_each_backward_mode({}, [](const RoiParams& params) {
    constexpr int64_t kRois = 3000;  // An f16 sum of ones stops at 2048.
    Tensor rois({kRois, 5});
    for (int64_t k = 0; k < kRois; ++k) rois[5 * k + 3] = rois[5 * k + 4] = 1;
    Rig rig(test_device());
    RoiCall call(rig, params, roi_reference(params, Tensor({1, 1, 1, 1}), rois), DType::f16);
    CHECK(call.backward(Tensor({kRois, 1, 1, 1}, 1)).features[0] == kRois);
    CHECK(!rig.overflowed());
    call.backward(Tensor({kRois, 1, 1, 1}, 100));
    CHECK(rig.overflowed());
  });
}

TEST_CASE("deterministic RoI gradients repeat bit for bit") {
  for_each_roi_op([](RoiOp op) {
    if (is_max_align(op)) return;
    const bool crowded = op == RoiOp::align;
    const RoiCase example{{.op = op, .height = 2, .width = 2, .sampling_ratio = 1, .deterministic = true},
                          crowded ? Shape{1, 16, 16, 8} : Shape{1, 6, 6, 40},
                          crowded ? 2000 : 50,
                          {2, 6}};
    const reference::Roi data = seeded_roi(example);
    const Tensor incoming = random_tensor(data.output_shape(), 3);
    const auto gradients_with = [&](int threads) {
      Rig rig(test_device().is_cuda() ? test_device() : cpu_device(threads));
      return RoiCall(rig, example.params, data).backward(incoming);
    };
    const auto first = gradients_with(1);
    for (int run = 1; run < (test_device().is_cuda() ? 2 : 20); ++run) {
      const auto again = gradients_with(1 + run % 3);
      CHECK(again.features.values == first.features.values);
      CHECK(again.offsets.values == first.offsets.values);
    }
  });
}

TEST_CASE("deterministic RoI gradients need no more scratch than twice their tensors") {
  for_each_roi_op([](RoiOp op) {
    for (const Layout layout : {Layout::channels_last, Layout::channels_first}) {
      const RoiParams params{.op = op,
                             .height = 7,
                             .width = 7,
                             .group_size = 2,
                             .deterministic = true,
                             .feature_layout = layout,
                             .result_layout = layout};
      const Shape features = layout == Layout::channels_last ? Shape{1, 100, 100, 256} : Shape{1, 256, 100, 100};
      CHECK(roi_backward_scratch_bytes(params, test_device(), DType::f32, features, 1000) <=
            2 * sizeof(float) * (features.count() + roi_shape(params, features, 1000).count()));
    }
  });
}

// These fill memory directly, since reference tensors of their size would not fit.
TEST_SUITE("slow") {
  constexpr BFloat16 kOne{0x3f80};

  View filled(const Queue& queue, std::vector<Buffer>& owner, const Shape& shape, BFloat16 value) {
    const std::vector<BFloat16> run(std::min<int64_t>(shape.count(), 1 << 24), value);
    const View view{owner.emplace_back(queue.device, 2 * shape.count()).data(), DType::bf16, shape};
    for (int64_t i = 0; i < shape.count(); i += std::ssize(run)) {
      copy(queue, view.as<BFloat16>() + i, run.data(), 2 * std::min<int64_t>(std::ssize(run), shape.count() - i));
    }
    wait(queue);
    return view;
  }

  Tensor last_of(Rig & rig, const View& view) {
    const Shape last{1, view.shape[1], view.shape[2], view.shape[3]};
    return rig.read({view.as<BFloat16>() + view.shape.count() - last.count(), view.dtype, last});
  }

  Tensor repeated_roi(RoiOp op, int64_t count, double image) {
    const std::vector<double> roi =
        is_rotated(op) ? std::vector<double>{image, 4, 4, 4, 4, 1} : std::vector<double>{image, 1, 1, 6, 6};
    Tensor rois({count, std::ssize(roi)});
    for (size_t i = 0; i < rois.values.size(); ++i) rois.values[i] = roi[i % roi.size()];
    return rois;
  }

  TEST_CASE("RoI results of over 2^31 elements" * doctest::skip()) {
    constexpr int64_t kRois = 172'000;
    std::vector<Buffer> memory;
    Rig rig(test_device());
    const View result = filled(rig.queue(), memory, {kRois, 7, 7, 256}, {});
    for_each_roi_op([&](RoiOp op) {
      const RoiParams params{op, 7, 7, 1, 1, true, 1};
      const reference::Roi last =
          roi_reference(params, random_tensor({1, 8, 8, 256}, 1, DType::bf16), repeated_roi(op, 1, 0));
      Tensor rois = repeated_roi(op, kRois, -1);  // Only the last is in use, so that the gradient is its alone.
      rois[(kRois - 1) * roi_columns(op)] = 0;
      const RoiInputs inputs{rig.input(last.features, DType::bf16),
                             rig.input(op == RoiOp::align ? repeated_roi(op, kRois, 0) : rois)};
      rig.reserve_scratch(roi_backward_scratch_bytes(params, test_device(), DType::bf16, last.features.shape, kRois));
      roi_forward(rig.queue(), params, inputs, result);
      const Tensor values = last_of(rig, result);
      CHECK(relative_error(values, last.forward()) <= tolerance(DType::bf16));
      if (is_max_align(op)) return;
      const View gradient = rig.output(DType::bf16, last.features.shape);
      roi_backward(rig.queue(), params, {inputs.features, rig.input(rois)}, result, {gradient});
      CHECK(relative_error(rig.read(gradient), last.backward(values).features) <= tolerance(DType::bf16));
    });
  }

  TEST_CASE("RoI features of over 2^31 elements" * doctest::skip()) {
    constexpr int64_t kImages = 132'000;
    std::vector<Buffer> memory;
    Rig rig(test_device());
    const View features = filled(rig.queue(), memory, {kImages, 8, 8, 256}, kOne);
    const Tensor image = random_tensor({1, 8, 8, 256}, 1, DType::bf16);
    const View stored = rig.input(image, DType::bf16);
    copy(rig.queue(), features.as<BFloat16>() + (kImages - 1) * image.shape.count(), stored.data, stored.bytes());
    for_each_roi_op([&](RoiOp op) {
      const RoiParams params{op, 7, 7, 1, 1, true, 1};
      const View result = rig.output(DType::bf16, {1, 7, 7, 256});
      rig.reserve_scratch(roi_scratch_bytes(params, test_device(), DType::bf16, features.shape, 1));
      roi_forward(rig.queue(), params, {features, rig.input(repeated_roi(op, 1, kImages - 1))}, result);
      CHECK(relative_error(rig.read(result), roi_reference(params, image, repeated_roi(op, 1, 0)).forward()) <=
            tolerance(DType::bf16));
    });
  }
}

}  // namespace
}  // namespace ws::testing
