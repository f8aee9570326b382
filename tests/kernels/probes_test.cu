// One small kernel for each wrapped instruction. The emulator passes all of them, so one that fails on a GPU names the
// belief about the hardware that is wrong. Values are small integers, and every comparison is exact.
#include "kernels/device/hopper_stage.cuh"
#include "tests/support/hopper_gpu.h"

namespace ws::cuda {
namespace {

using testing::Rig;
using testing::Tensor;

// Runs kernel(arguments..., output) in one block, and compares the output.
template <class... Params, class... Args>
void probe(Rig& rig, int threads, DType dtype, const Tensor& expected, void (*kernel)(Params...), const Args&... args) {
  constexpr size_t kSharedBytes = 48 << 10;
  const View output = rig.output(dtype, expected.shape);
  launch(rig.queue(), {1, threads, kSharedBytes}, kernel, args..., output.data);
  CHECK(rig.read(output).values == expected.values);
}

template <class Value>
Tensor table_of(int rows, int columns, const Value& value) {
  Tensor table({rows, columns});
  for (int i = 0; i < rows * columns; ++i) table[i] = value(i / columns, i % columns);
  return table;
}

Tensor counting(int rows, int columns) {
  return table_of(rows, columns, [&](int row, int column) { return (row * columns + column) % 2039 + 1; });
}

Tensor scrambled(int rows, int columns, uint32_t seed) {
  Tensor table = testing::random_tensor({rows, columns}, seed, DType::f32, 4);
  for (double& value : table.values) value = std::round(value);
  return table;
}

Tensor product_of(const Tensor& left, const Tensor& right) {
  const int64_t depth = left.shape[1];
  return table_of(static_cast<int>(left.shape[0]), static_cast<int>(right.shape[0]), [&](int row, int column) {
    double sum = 0;
    for (int64_t i = 0; i < depth; ++i) sum += left[row * depth + i] * right[column * depth + i];
    return sum;
  });
}

__device__ const Chunk* chunks(const void* data) { return static_cast<const Chunk*>(data); }
__device__ Chunk* chunks(void* data) { return static_cast<Chunk*>(data); }

// Of a left operand in global memory, whose rows have `row_words` words.
__device__ Chunk left_fragment(const void* left, int row_words, int first_word) {
  const int row = thread_in_block() / kWarpSize * 16 + lane_in_warp() / 4;
  const uint32_t* mine = static_cast<const uint32_t*>(left) + row * row_words + first_word + lane_in_warp() % 4;
  return {{mine[0], mine[8 * row_words], mine[4], mine[8 * row_words + 4]}};
}

__global__ void copy_even_chunks(const void* input, void* output) {
  std::byte* mine = shared_memory() + lane_in_warp() * kChunkBytes;
  store_chunk(mine, {{1, 1, 1, 1}});
  copy_async(mine, chunks(input) + lane_in_warp(), lane_in_warp() % 2 == 0);
  commit_copies();
  wait_copies<0>();
  store_chunk(chunks(output) + lane_in_warp(), load_chunk(mine));
}

TEST_CASE("probe: cp.async") {
  if (!testing::test_device().is_cuda()) return;
  Rig rig(testing::test_device());
  const Tensor input = counting(32, 8);
  probe(rig, 32, DType::f16, table_of(32, 8, [&](int row, int i) { return row % 2 == 0 ? input[row * 8 + i] : 0; }),
        copy_even_chunks, rig.input(input, DType::f16).data);
}

template <bool kTransposed>
__global__ void load_four_matrices(const void* input, void* output) {
  std::byte* mine = shared_memory() + lane_in_warp() * kChunkBytes;
  store_chunk(mine, load_chunk(chunks(input) + lane_in_warp()));
  __syncthreads();
  store_chunk(chunks(output) + lane_in_warp(), load_matrices<kTransposed>(mine));
}

TEST_CASE("probe: ldmatrix") {
  if (!testing::test_device().is_cuda()) return;
  Rig rig(testing::test_device());
  const Tensor input = counting(32, 8);
  for (const bool transposed : {false, true}) {
    const Tensor expected = table_of(32, 8, [&](int lane, int i) {
      const int row = lane / 4, column = lane % 4 * 2 + i % 2;
      return input[i / 2 * 64 + (transposed ? column * 8 + row : row * 8 + column)];
    });
    probe(rig, 32, DType::f16, expected, transposed ? load_four_matrices<true> : load_four_matrices<false>,
          rig.input(input, DType::f16).data);
  }
}

template <class T>
__global__ void multiply_in_warp(const void* left, const void* right, void* output) {
  const int row = lane_in_warp() / 4, place = lane_in_warp() % 4;
  const uint32_t* words = static_cast<const uint32_t*>(right) + row * 8 + place;
  float sums[4] = {};
  mma<T>(sums, left_fragment(left, 8, 0), words[0], words[4]);
#pragma unroll
  for (int i = 0; i < 4; ++i) static_cast<float*>(output)[(row + i / 2 * 8) * 8 + place * 2 + i % 2] = sums[i];
}

TEST_CASE("probe: mma.sync") {
  if (!testing::test_device().is_cuda()) return;
  Rig rig(testing::test_device());
  for (const DType dtype : testing::kFloatTypes) {
    INFO(std::string(name_of(dtype)));
    const int depth = 32 / static_cast<int>(size_of(dtype));
    const Tensor left = scrambled(16, depth, 1), right = scrambled(8, depth, 2);
    with_float_type(dtype, [&]<class T>(T) {
      probe(rig, 32, DType::f32, product_of(left, right), multiply_in_warp<T>, rig.input(left, dtype).data,
            rig.input(right, dtype).data);
    });
  }
}

template <class T>
__global__ void round_pair(float low, float high, void* output) {
  float* results = static_cast<float*>(output);
  if constexpr (std::is_same_v<T, float>) {
    results[0] = __uint_as_float(round_to_tf32(low)), results[1] = __uint_as_float(round_to_tf32(high));
  } else {
    const Chunk pair{{narrow_pair<T>(low, high)}};
    results[0] = element_of<T>(pair, 0), results[1] = element_of<T>(pair, 1);
  }
}

TEST_CASE("probe: cvt") {
  if (!testing::test_device().is_cuda()) return;
  Rig rig(testing::test_device());
  // Each input is a tie.
  probe(rig, 32, DType::f32, Tensor({2}, {2048, -2052}), round_pair<Half>, 2049.0f, -2051.0f);
  probe(rig, 32, DType::f32, Tensor({2}, {256, -260}), round_pair<BFloat16>, 257.0f, -259.0f);
  probe(rig, 32, DType::f32, Tensor({2}, {2050, -2052}), round_pair<float>, 2049.0f, -2051.0f);
}

__global__ void multiply_add_pair(const void* input, void* output) {
  const auto* words = static_cast<const uint32_t*>(input);
  *static_cast<uint32_t*>(output) = multiply_add_halves(words[0], words[1], words[2]);
}

TEST_CASE("probe: fma.f16x2") {
  if (!testing::test_device().is_cuda()) return;
  Rig rig(testing::test_device());
  // 3 * 683 is 2049, which f16 does not have.
  probe(rig, 32, DType::f16, Tensor({2}, {1, 17}), multiply_add_pair,
        rig.input(Tensor({6}, {3, 2, 683, 5, -2048, 7}), DType::f16).data);
}

// Warp 0 hands four numbers to warp 1 through one place, and then reports the alignment of shared memory.
template <class T>
__global__ void hand_over(void* output) {
  if constexpr (kCompilesForHopper<T>) {
    using Ring = StageRing<1, 1024>;
    Ring::set_up(1, 1);
    Ring ring;
    auto* place = reinterpret_cast<T*>(ring.stage());
    for (int turn = 0; turn < 4; ++turn, ring.advance()) {
      if (thread_in_block() == 0) {
        ring.wait_until_empty();
        *place = static_cast<T>(turn + 1);
        arrive(ring.full());
      } else if (thread_in_block() >= kWarpSize) {
        ring.wait_until_full();
        if (lane_in_warp() == 0) static_cast<T*>(output)[turn] = *place;
        ring.release();
      }
    }
    if (thread_in_block() == 0) static_cast<T*>(output)[4] = static_cast<T>(shared_address(place) % 1024);
  }
}

TEST_CASE("probe: mbarrier") {
  const testing::HopperGpu gpu;
  if (gpu.missing()) return;
  Rig rig(gpu.device());
  probe(rig, 64, DType::f32, Tensor({5}, {1, 2, 3, 4, 0}), hand_over<float>);
}

constexpr int kCopiedRows = 32;

// Start is the first row of a box, or a WindowStart. A thread undoes the swizzle of one chunk.
template <class Start>
__global__ void copy_in_bulk(const __grid_constant__ TensorMap map, Start start, void* output) {
  if constexpr (kCompilesForHopper<Start>) {
    using Ring = StageRing<1, kCopiedRows * kStepBytes>;
    Ring::set_up(1, 1);
    const Ring ring;
    if (thread_in_block() == 0) {
      arrive_expecting(ring.full(), kCopiedRows * kStepBytes);
      if constexpr (std::is_same_v<Start, int>) {
        copy_box(ring.stage(), map, ring.full(), start);
      } else {
        copy_windows(ring.stage(), map, ring.full(), start);
      }
    }
    ring.wait_until_full();
    const int offset = swizzled_offset(thread_in_block() / kStepChunks, thread_in_block() % kStepChunks);
    store_chunk(chunks(output) + thread_in_block(), load_chunk(ring.stage() + offset));
  }
}

TEST_CASE("probe: cp.async.bulk.tensor tiled") {
  const testing::HopperGpu gpu;
  if (gpu.missing()) return;
  Rig rig(gpu.device());
  const Tensor input = counting(33, 64);
  const Tensor expected =
      table_of(kCopiedRows, 64, [&](int row, int i) { return row < 30 ? input[(row + 3) * 64 + i] : 0; });
  probe(rig, kCopiedRows * kStepChunks, DType::f16, expected, copy_in_bulk<int>,
        row_map(rig.input(input, DType::f16).data, 33, kCopiedRows), 3);
}

// The copy starts at the second window, and runs past the last image and the last channel.
void probe_windows(const Window& window, int channels, int first_channel, int tap_y, int tap_x) {
  const testing::HopperGpu gpu;
  if (gpu.missing()) return;
  Rig rig(gpu.device());
  const Shape shape{2, 3, 5, channels};
  const MapSize in = map_size("input", shape), out = map_size("output", windowed_shape(shape, window, 1));
  const Tensor input = counting(30, channels);
  const Tensor expected = table_of(kCopiedRows, 64, [&](int row, int i) {
    const Pixel pixel = pixel_at(row + 1, out);
    const int y = window.y.origin(pixel.y) + tap_y, x = window.x.origin(pixel.x) + tap_x;
    const bool there = pixel.image < 2 && inside(y, in.height) && inside(x, in.width) && first_channel + i < channels;
    return there ? input[element_offset(in, pixel.image, y, x) + first_channel + i] : 0;
  });
  probe(rig, kCopiedRows * kStepChunks, DType::f16, expected, copy_in_bulk<WindowStart>,
        window_map(rig.input(input, DType::f16).data, in, window, kCopiedRows),
        WindowStart{first_channel, window.x.origin(1), window.y.origin(0), 0, tap_x, tap_y});
}

TEST_CASE("probe: cp.async.bulk.tensor im2col (few channels)") { probe_windows({}, 24, 0, 0, 0); }
TEST_CASE("probe: cp.async.bulk.tensor im2col (padded)") { probe_windows(square_window(3, 1, 1), 72, 64, 0, 2); }
TEST_CASE("probe: cp.async.bulk.tensor im2col (strided)") {
  probe_windows({{2, 2, 2, 2, 1}, {3, 3, 1, 0, 2}}, 64, 0, 2, 1);
}

// One step of a warpgroup, on operands that plain stores have put into shared memory.
template <class T, int kColumns, bool kLeftInRegisters>
__global__ void multiply_in_warpgroup(const void* left, const void* right, void* output) {
  if constexpr (kCompilesForHopper<T>) {
    std::byte *left_rows = swizzled_memory(), *right_rows = left_rows + kWarpgroupRows * kStepBytes;
    for (int i = thread_in_block(); i < greater(kColumns, kWarpgroupRows) * kStepChunks; i += kWarpgroupThreads) {
      const int row = i / kStepChunks, offset = swizzled_offset(row, i % kStepChunks);
      if (row < kWarpgroupRows) store_chunk(left_rows + offset, load_chunk(chunks(left) + i));
      if (row < kColumns) store_chunk(right_rows + offset, load_chunk(chunks(right) + i));
    }
    fence_async_proxy();
    __syncthreads();
    WarpgroupTile<T, kColumns> tile;
    [[maybe_unused]] Chunk fragments[kStepProducts];
    if constexpr (kLeftInRegisters) {
#pragma unroll
      for (int i = 0; i < kStepProducts; ++i) fragments[i] = left_fragment(left, kStepBytes / 4, 8 * i);
      tile.start(fragments, right_rows);
    } else {
      tile.start(left_rows, right_rows);
    }
    tile.wait();
    float* rows = static_cast<float*>(output) + thread_in_block() / kWarpSize * kWarpRows * kColumns;
    tile.for_each_sum([&](int row, int column, float sum) { rows[row * kColumns + column] = sum; });
  }
}

template <int kColumns, bool kLeftInRegisters>
void probe_wgmma() {
  const testing::HopperGpu gpu;
  if (gpu.missing()) return;
  Rig rig(gpu.device());
  const Tensor left = scrambled(kWarpgroupRows, 64, 1), right = scrambled(kColumns, 64, 2);
  for (const DType dtype : testing::kHopperTypes) {
    INFO(std::string(name_of(dtype)), ", ", kColumns, " columns");
    probe(rig, kWarpgroupThreads, DType::f32, product_of(left, right),
          dtype == DType::f16 ? multiply_in_warpgroup<Half, kColumns, kLeftInRegisters>
                              : multiply_in_warpgroup<BFloat16, kColumns, kLeftInRegisters>,
          rig.input(left, dtype).data, rig.input(right, dtype).data);
  }
}

TEST_CASE("probe: wgmma from shared memory") {
  probe_wgmma<64, false>();
  probe_wgmma<128, false>();
  probe_wgmma<256, false>();
}

TEST_CASE("probe: wgmma from registers") {
  probe_wgmma<32, true>();
  probe_wgmma<64, true>();
  probe_wgmma<128, true>();
  probe_wgmma<256, true>();
}

}  // namespace
}  // namespace ws::cuda
