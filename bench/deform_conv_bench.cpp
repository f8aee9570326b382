// Deformable convolution v2 as inside a network: 3x3, with a mask, packed weights, channels last.
#include "bench/conv_case.h"

namespace ws::bench {

void run_suite(Harness& harness) {
  const Shape maps[] = {{128, 128, 64}, {100, 168, 128}, {50, 84, 256}, {38, 63, 512}};
  for (const double deviation : harness.device().is_cuda() ? std::vector{2.0, 0.0, 16.0} : std::vector{2.0}) {
    for (const int64_t batch : harness.batches()) {
      for (const Shape& map : maps) {
        measure_conv(harness,
                     {.name = fmt::format("{} channels, {}x{}, offsets of {}", map[2], map[0], map[1], deviation),
                      .input = {batch, map[0], map[1], map[2]},
                      .outputs = static_cast<int>(map[2]),
                      .params = {square_window(3, 1, 1)},
                      .offset_groups = 1,
                      .offset_deviation = deviation},
                     harness.dtype());
      }
    }
  }
}

}  // namespace ws::bench
