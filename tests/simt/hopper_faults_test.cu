// A small pipeline made of the Hopper path's own parts runs clean as written, and is caught with one fault planted.
#include "kernels/device/hopper_stage.cuh"
#include "tests/support/hopper_gpu.h"

namespace ws::cuda {
namespace {

enum class Fault {
  none,
  reader_in_wrong_phase,
  filler_in_wrong_phase,
  refill_without_wait,
  release_before_products_end,
  too_many_bytes_announced,
  sums_read_before_wait,
  sums_written_before_wait,
  operand_written_before_wait,
  no_product_fence,
  no_proxy_fence,
  one_warp_missing
};

constexpr int kSteps = 5, kColumns = 32, kRightBytes = kColumns * kStepBytes;
using Ring = StageRing<2, kRightBytes>;

__device__ void fill(Fault fault, const TensorMap& map) {
  Ring ring;
  for (int step = 0; step < kSteps; ++step, ring.advance()) {
    if (fault == Fault::filler_in_wrong_phase) wait_phase(ring.full() + 2, step / 2 % 2);
    if (fault != Fault::refill_without_wait) ring.wait_until_empty();
    arrive_expecting(ring.full(), kRightBytes + (fault == Fault::too_many_bytes_announced ? 16 : 0));
    copy_box(ring.stage(), map, ring.full(), step * kColumns);
  }
}

// Multiplies ones by the first 16 values of each row of every step.
__global__ void sum_rows(Fault fault, const TensorMap map, float* output) {
  constexpr uint32_t kOnes = 0x3c003c00;
  Ring::set_up(1, 4);
  if (thread_in_block() == kWarpgroupThreads) fill(fault, map);
  if (thread_in_block() >= kWarpgroupThreads) return;
  Ring ring;
  float sums[kColumns / 2] = {}, result = 0;
  for (int step = 0; step < kSteps; ++step, ring.advance()) {
    Chunk left{{kOnes, kOnes, kOnes, kOnes}};
    fault == Fault::reader_in_wrong_phase ? wait_phase(ring.full(), (step / 2 + 1) % 2) : ring.wait_until_full();
    if (fault == Fault::no_proxy_fence) store_chunk(ring.stage(), load_chunk(ring.stage()));
    if (fault != Fault::no_product_fence) fence_products();
    if (fault != Fault::one_warp_missing || thread_in_block() < 96) {
      wgmma<Half>(sums, left, matrix_descriptor(ring.stage()));
    }
    commit_products();
    if (fault == Fault::release_before_products_end) {
      ring.release();
      // Stands for the work on the next steps, during which the filler runs.
      if (step + 2 < kSteps) wait_phase(ring.full(), (step / 2 + 1) % 2);
    }
    if (fault == Fault::sums_read_before_wait) result = sums[0];
    if (fault == Fault::sums_written_before_wait) sums[0] = 0;
    if (fault == Fault::operand_written_before_wait) left.word[1] = 0;
    wait_products<0>();
    if (fault != Fault::sums_read_before_wait) result = sums[0];
    if (fault != Fault::release_before_products_end) ring.release();
  }
  output[thread_in_block()] = result;
}

bool sums_correctly(const Device& device, Fault fault) {
  testing::Rig rig(device);
  testing::Tensor rows({kSteps * kColumns, kStepElements}), expected({kWarpgroupThreads});
  for (int i = 0; i < rows.shape.count(); ++i) rows[i] = std::floor(1.0 * i / kStepElements);
  for (int thread = 0; thread < kWarpgroupThreads; ++thread) {
    for (int step = 0; step < kSteps; ++step) expected[thread] += 16 * (step * kColumns + thread % 4 * 2);
  }
  const View output = rig.output(DType::f32, expected.shape);
  launch(rig.queue(), {1, kWarpgroupThreads + kWarpSize, Ring::kBytes}, sum_rows, fault,
         row_map(rig.input(rows, DType::f16).data, rows.shape[0], kColumns), output.as<float>());
  return testing::relative_error(rig.read(output), expected) == 0;
}

TEST_CASE("the emulator catches planted faults of a Hopper pipeline under every schedule") {
  const testing::HopperGpu gpu;
  if (gpu.missing()) return;
  const auto run = [&](Fault fault) { return sums_correctly(gpu.device(), fault); };
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    simt::settings().schedule_seed = 100 * seed;
    CHECK(run(Fault::none));
    CHECK_FALSE(run(Fault::sums_read_before_wait));
    CHECK_THROWS_AS(run(Fault::reader_in_wrong_phase), Error);  // What goes wrong first depends on the schedule.
    CHECK_FAILS(run(Fault::filler_in_wrong_phase), "deadlock");
    CHECK_FAILS(run(Fault::too_many_bytes_announced), "deadlock");
    CHECK_FAILS(run(Fault::refill_without_wait), "too many arrivals");
    CHECK_FAILS(run(Fault::release_before_products_end), "an operand of wgmma changed before its wait");
    CHECK_FAILS(run(Fault::operand_written_before_wait), "an operand of wgmma changed before its wait");
    CHECK_FAILS(run(Fault::sums_written_before_wait), "sums of wgmma were written before its wait");
    CHECK_FAILS(run(Fault::no_product_fence), "without wgmma.fence");
    CHECK_FAILS(run(Fault::no_proxy_fence), "without fence.proxy.async");
    CHECK_FAILS(run(Fault::one_warp_missing), "did not all start the same wgmma");
  }
}

__global__ void store_spaced(int chunks_apart) {
  store_chunk(shared_memory() + thread_in_block() * chunks_apart * kChunkBytes, {});
}

TEST_CASE("the emulator counts planted bank conflicts") {
  const testing::Rig rig(testing::test_device());
  const auto conflicts = [&](int chunks_apart) {
    const int64_t before = simt::counters().chunk_conflicts;
    launch(rig.queue(), {1, kWarpSize, 4096}, store_spaced, chunks_apart);
    wait(rig.queue());
    return simt::counters().chunk_conflicts - before;
  };
  CHECK(conflicts(0) == 0);
  CHECK(conflicts(1) == 0);
  CHECK(conflicts(2) == 16);
  CHECK(conflicts(8) == 28);
}

}  // namespace
}  // namespace ws::cuda
