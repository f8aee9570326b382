// The emulator can fail: each kernel here runs clean as written, and is caught with one fault planted.
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "tests/support/testing.h"

namespace ws::cuda {
namespace {

enum class Fault { none, no_barrier, no_wait, early_refill, out_of_bounds, misaligned, partial_warp };

constexpr int kThreads = 128, kFloats = 4 * kThreads;

// Reverses the order of the input's chunks, through shared memory.
__global__ void reverse_chunks(Fault fault, const float* input, float* output) {
  auto* shared = reinterpret_cast<float*>(shared_memory());
  const int mine = 4 * thread_in_block();
  copy_async(shared + mine, input + mine + (fault == Fault::out_of_bounds ? 4 : 0), true);
  commit_copies();
  if (fault != Fault::no_wait) wait_copies<0>();
  if (fault != Fault::no_barrier) __syncthreads();
  const Chunk chunk = load_chunk(shared + kFloats - 4 - mine + (fault == Fault::misaligned && mine > 0 ? 1 : 0));
  if (fault != Fault::early_refill) __syncthreads();
  copy_async(shared + mine, input, true);
  commit_copies();
  wait_copies<0>();
  if (fault != Fault::partial_warp || lane_in_warp() > 0) warp_sum(0);
  store_chunk(output + mine, chunk);
}

__global__ void read_beyond(const float* input, float* output) { *output = input[kFloats]; }

bool reverses_correctly(Fault fault) {
  testing::Rig rig(testing::test_device());
  const testing::Tensor input = testing::random_tensor({kFloats}, 1);
  const Buffer source = Buffer::upload(rig.queue().device, input.floats().data(), sizeof(float) * kFloats);
  const View output = rig.output(DType::f32, input.shape);
  launch(rig.queue(), {1, kThreads, sizeof(float) * kFloats}, reverse_chunks, fault, source.as<float>(),
         output.as<float>());
  testing::Tensor expected(input.shape);
  for (int i = 0; i < kFloats; ++i) expected[i] = input[kFloats - 4 - i / 4 * 4 + i % 4];
  return testing::relative_error(rig.read(output), expected) == 0;
}

TEST_CASE("the emulator catches planted races under every schedule") {
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    simt::settings().schedule_seed = seed;
    CHECK(reverses_correctly(Fault::none));
    CHECK_FALSE(reverses_correctly(Fault::no_barrier));
    CHECK_FALSE(reverses_correctly(Fault::no_wait));
    CHECK_FALSE(reverses_correctly(Fault::early_refill));
  }
}

TEST_CASE("the emulator names planted faults of access") {
  CHECK_FAILS(reverses_correctly(Fault::out_of_bounds), "cp.async out of bounds");
  CHECK_FAILS(reverses_correctly(Fault::misaligned), "misaligned vector load");
  CHECK_FAILS(reverses_correctly(Fault::partial_warp), "did not all reach");
}

TEST_CASE("the emulator enforces launch limits") {
  const testing::Rig rig(testing::test_device());
  const auto launch_as = [&](const LaunchShape& shape) { launch(rig.queue(), shape, read_beyond, nullptr, nullptr); };
  CHECK_FAILS(launch_as({0, 32}), "invalid configuration");
  CHECK_FAILS(launch_as({1, 2048}), "invalid configuration");
  CHECK_FAILS(launch_as({1, 32, 100 << 10}), "too much shared memory");
}

// AddressSanitizer ends the program here, so CTest runs this case alone and looks for its report.
TEST_CASE("a plain read out of bounds" * doctest::skip()) {
  testing::Rig rig(testing::test_device());
  const Buffer source(rig.queue().device, sizeof(float) * kFloats);
  const View output = rig.output(DType::f32, {1});
  launch(rig.queue(), {1, 32}, read_beyond, source.as<float>(), output.as<float>());
  rig.read(output);
  FAIL("the read went unnoticed");
}

}  // namespace
}  // namespace ws::cuda
