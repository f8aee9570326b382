// A deformable convolution that computes its own offsets, with seeded data. The benchmarks use it too.
#pragma once

#include "kernels/offset_conv/offset_conv.h"
#include "tests/support/conv_call.h"

namespace ws::testing {

struct OffsetData {
  OffsetData(const ConvCase& example, DType dtype) : sampling(seeded_conv(example, dtype)) {
    const Shape& shape = sampling.weight.shape;
    const auto predictor = [&](int64_t per_tap, const char* activation, double deviation, uint32_t seed) {
      const int64_t outputs = per_tap * shape[2] * shape[3];
      const double scale = deviation / std::sqrt(static_cast<double>(shape[1] * shape[2] * shape[3]));
      return reference::Conv{sampling.y,
                             sampling.x,
                             1,
                             activation,
                             sampling.input,
                             random_tensor({outputs, shape[1], shape[2], shape[3]}, seed, dtype, scale),
                             random_tensor({outputs}, seed + 1)};
    };
    offsets = predictor(2, "identity", example.offset_deviation, 7);
    if (example.mask) mask = predictor(1, "sigmoid", 1, 9);
  }

  // With the offsets and the mask rounded to `stored`.
  Tensor output(DType stored) const {
    reference::Conv conv = sampling;
    conv.offsets = rounded(offsets.output(), stored);
    if (!mask.weight.empty()) conv.mask = rounded(mask.output(), stored);
    return conv.output();
  }

  reference::Conv sampling, offsets, mask;
};

struct OffsetCall {
  OffsetCall(Rig& rig, const ConvParams& params, const OffsetData& data, DType dtype) : rig(rig) {
    Rig host(cpu_device());
    const auto given = [&](const reference::Conv& conv) {
      return HostFilter{host.input(conv.weight), host.input(conv.bias)};
    };
    const Device& device = rig.queue().device;
    filter = pack_offset_filter(device, dtype, params, given(data.sampling), given(data.offsets), given(data.mask));
    const reference::Conv& conv = data.sampling;
    io = {rig.input(conv.input, dtype), rig.input(conv.residual, dtype), rig.output(dtype, conv.output_shape())};
    rig.reserve_scratch(offset_conv_scratch_bytes(filter, device, conv.input.shape));
  }

  void launch(const TileOverride& forced = {}) const { offset_conv(rig.queue(), filter, io, forced); }

  Tensor run(const TileOverride& forced = {}) const {
    launch(forced);
    return rig.read(io.output);
  }

  Rig& rig;
  OffsetFilter filter;
  ConvTensors io;
};

}  // namespace ws::testing
