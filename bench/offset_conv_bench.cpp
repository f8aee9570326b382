// The deformable layer that computes its own offsets, as one kernel, beside the three calls that it replaces.
#include "bench/conv_case.h"
#include "tests/support/offset_call.h"

namespace ws::bench {

void run_suite(Harness& harness) {
  constexpr DType kType = DType::f16;
  Device device = harness.device();
  device.hopper = has_hopper_path(device);
  if (!device.hopper) return;
  const Shape maps[] = {{128, 128, 64}, {100, 168, 128}};
  for (const int64_t batch : harness.batches()) {
    for (const Shape& map : maps) {
      const testing::ConvCase example{fmt::format("{} channels, {}x{}, batch {}", map[2], map[0], map[1], batch),
                                      {batch, map[0], map[1], map[2]},
                                      static_cast<int>(map[2]),
                                      {square_window(3, 1, 1)}};
      if (!harness.wants("offset_conv", example.name)) continue;
      const testing::OffsetData data(example, kType);
      Rig rig(device);
      const testing::OffsetCall call(rig, example.params, data, kType);
      testing::OffsetCall three_calls(rig, example.params, data, kType);
      three_calls.filter.both.reset();
      Case entry{example.name, "offset_conv"};
      entry.yardsticks["three calls"] = harness.time(rig.queue(), [&] { three_calls.launch(); }).milliseconds;

      // The reference would take minutes for all the offsets, so they come from the dense kernel, in f32.
      const auto predicted = [&](const reference::Conv& conv, Activation activation) {
        Rig own(harness.device());
        return testing::ConvCall(own, {example.params.window, 1, activation}, conv, DType::f32).run();
      };
      reference::Conv expected = data.sampling;
      expected.offsets = predicted(data.offsets, Activation::identity);
      expected.mask = predicted(data.mask, Activation::sigmoid);
      harness.measure(
          entry, rig, [&] { call.launch(); }, [&] { return sampled_error(rig.read(call.io.output), expected); },
          testing::tolerance(kType));
    }
  }
}

}  // namespace ws::bench
