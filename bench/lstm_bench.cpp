#include "bench/harness.h"
#include "kernels/conv/conv.h"
#include "kernels/lstm/lstm.h"
#include "tests/reference/lstm.h"

namespace ws::bench {
namespace {

using testing::random_tensor;

// The input projection and the recurrence together, with as many inputs as units.
void measure_lstm(Harness& harness, int64_t steps, int64_t batch, int64_t hidden, int64_t directions) {
  const std::string name = fmt::format("lstm T={} N={} H={} directions={}", steps, batch, hidden, directions);
  if (!harness.wants("lstm", name)) return;
  const DType dtype = harness.dtype();
  const int64_t channels = directions * 4 * hidden;
  const double deviation = 1 / std::sqrt(hidden);
  const Tensor input = random_tensor({1, steps, batch, hidden}, 1, dtype);
  const Tensor projection = random_tensor({channels, hidden, 1, 1}, 2, dtype, deviation);
  const Tensor recurrent = random_tensor({directions, 4 * hidden, hidden}, 3, dtype, deviation);
  Rig host(cpu_device()), rig(harness.device());
  const Filter filter = pack_filter(harness.device(), dtype, {}, host.input(projection), {});
  const LstmWeights weights =
      pack_lstm(harness.device(), dtype, directions == 2 ? LstmDirection::bidirectional : LstmDirection::forward,
                host.input(recurrent));
  const View given = rig.input(input, dtype), gates = rig.output(dtype, {1, steps, batch, channels});
  const View output = rig.output(dtype, lstm_output_shape(weights, gates.shape));
  rig.reserve_scratch(std::max(conv_scratch_bytes(filter, harness.device()), lstm_scratch_bytes(weights, batch)));
  const auto launch = [&] {
    conv(rig.queue(), filter, {given, {}, gates});
    lstm(rig.queue(), weights, LstmLayout::time_major, {.gates = gates, .output = output});
  };
  const auto error = [&] {
    const Tensor expected = reference::Lstm{{{steps, batch, channels}, rig.read(gates).values}, recurrent}.run().output;
    return testing::relative_error({expected.shape, rig.read(output).values}, expected);
  };
  harness.measure({name,
                   "lstm",
                   {},
                   {{"input", given},
                    {"projection", rig.input(projection, dtype)},
                    {"recurrent", rig.input(recurrent, dtype)},
                    {"output", output}},
                   4.0 * static_cast<double>(steps * batch * channels * hidden)},
                  rig, launch, error, 2 * testing::tolerance(dtype));
}

}  // namespace

void run_suite(Harness& harness) {
  measure_lstm(harness, 40, 1, 256, 2);
  measure_lstm(harness, 40, 1, 48, 2);
  measure_lstm(harness, 200, 1, 128, 1);
  measure_lstm(harness, 200, 1, 256, 1);
  measure_lstm(harness, 40, 6, 48, 2);
  measure_lstm(harness, 32, 32, 256, 2);
}

}  // namespace ws::bench
