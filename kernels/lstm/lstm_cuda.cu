// A block takes eight sequences through all their steps in one direction. A step is R h on tensor cores, with the
// sequences as the eight columns. The weights are stored as finished fragments, so they stream from L1 or L2 into the
// operands 16 bytes a lane, and their rows are arranged so that a lane ends up with all four gates of one unit.
#include <vector>

#include "kernels/device/values.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/lstm/problem.h"

namespace ws::cuda {
namespace {

constexpr int kSequences = 8, kGroupUnits = 8;
constexpr int kSlabBytes = 4 * kChunkBytes;  // Of h: a chunk for each of the four lanes that share a sequence.
constexpr int kSlabFragments = 4;            // Two halves of the slab, for two pairs of gates.
constexpr int kMaxWarps = 16;
constexpr int kMaxSharedBytes = 96 << 10;

// A block's state is h twice, [2][sequence][row_bytes], and then c, f32 [unit][sequence].
struct Tiling {
  WS_HOST_DEVICE Tiling(int hidden, int element_bytes)
      : groups(ceil_div(hidden, kGroupUnits)),
        slabs(ceil_div(hidden * element_bytes, kSlabBytes)),
        row_bytes((slabs | 1) * kSlabBytes) {}  // Odd, so that neighbouring sequences use different banks.

  WS_HOST_DEVICE int h_bytes() const { return kSequences * row_bytes; }
  WS_HOST_DEVICE int state_bytes() const { return 2 * h_bytes() + groups * kGroupUnits * kSequences * 4; }

  int groups, slabs, row_bytes;
};

template <class T>
__device__ __forceinline__ void multiply(float (&sums)[4], const Chunk& weights, uint32_t b0, uint32_t b1) {
  if constexpr (std::is_same_v<T, float>) {
    const auto rest = [](uint32_t whole, uint32_t high) {
      return round_to_tf32(__uint_as_float(whole) - __uint_as_float(high));
    };
    Chunk high, low;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      high.word[i] = round_to_tf32(__uint_as_float(weights.word[i]));
      low.word[i] = rest(weights.word[i], high.word[i]);
    }
    const uint32_t high0 = round_to_tf32(__uint_as_float(b0)), high1 = round_to_tf32(__uint_as_float(b1));
    float part[4] = {};  // Added outside the tensor cores, which truncate.
    mma<float>(part, low, high0, high1);
    mma<float>(part, high, rest(b0, high0), rest(b1, high1));
    mma<float>(part, high, high0, high1);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += part[i];
  } else {
    mma<T>(sums, weights, b0, b1);
  }
}

__device__ __forceinline__ float sigmoid(float x) { return activate(x, Activation::sigmoid); }

template <class T>
__device__ __forceinline__ void start_state(const LstmProblem& problem, const Tiling& tiling, int way, int first,
                                            std::byte* state) {
  const int threads = static_cast<int>(blockDim.x);
  for (int i = thread_in_block() * kChunkBytes; i < tiling.state_bytes(); i += threads * kChunkBytes) {
    store_chunk(state + i, {});
  }
  __syncthreads();
  const auto *h = static_cast<const T*>(problem.initial_h), *c = static_cast<const T*>(problem.initial_c);
  for (int i = thread_in_block(); i < lesser(kSequences, problem.batch - first) * problem.hidden; i += threads) {
    const int sequence = i / problem.hidden, unit = i % problem.hidden;
    const int64_t offset = problem.state_offset(way, first + sequence) + unit;
    if (h) reinterpret_cast<T*>(state + sequence * tiling.row_bytes)[unit] = h[offset];
    if (c) reinterpret_cast<float*>(state + 2 * tiling.h_bytes())[unit * kSequences + sequence] = widen(c[offset]);
  }
}

// A warp owns every so many groups of eight units, and a lane one of those units for two sequences. `spilled` holds
// the blocks' states if they do not fit shared memory.
template <class T>
__global__ void __launch_bounds__(kMaxWarps* kWarpSize) run_sequences(const LstmProblem problem, std::byte* spilled) {
  const Tiling tiling(problem.hidden, sizeof(T));
  const int way = block_in_grid() % problem.directions, first = block_in_grid() / problem.directions * kSequences;
  std::byte* state = spilled ? spilled + int64_t{block_in_grid()} * tiling.state_bytes() : shared_memory();
  start_state<T>(problem, tiling, way, first, state);

  const int quad = lane_in_warp() / 4, pair = lane_in_warp() % 4 * 2, warps = static_cast<int>(blockDim.x) / kWarpSize;
  const LstmWalk walks[2] = {problem.walk(way, first + pair), problem.walk(way, first + pair + 1)};
  const int steps = -warp_least(-greater(walks[0].length, walks[1].length));
  for (int step = 0; step < steps; ++step) {
    __syncthreads();
    const std::byte* h = state + step % 2 * tiling.h_bytes() + quad * tiling.row_bytes + pair / 2 * kChunkBytes;
    std::byte* next_h = state + (1 - step % 2) * tiling.h_bytes();
    for (int group = thread_in_block() / kWarpSize; group < tiling.groups; group += warps) {
      const int unit = group * kGroupUnits + quad;
      const auto is_running = [&](int i) { return unit < problem.hidden && step < walks[i].length; };
      const auto offset = [&](int i) { return problem.output_offset(way, walks[i].row(step)); };
      // Read before the product, which hides their latency.
      T inputs[2][kLstmGates] = {};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (!is_running(i)) continue;
        const T* gates = static_cast<const T*>(problem.gates) + offset(i) * kLstmGates + unit;
#pragma unroll
        for (int gate = 0; gate < kLstmGates; ++gate) inputs[i][gate] = gates[gate * problem.hidden];
      }
      float sums[2][4] = {};
      const Chunk* weights = static_cast<const Chunk*>(problem.weights) + lane_in_warp() +
                             (int64_t{way} * tiling.groups + group) * tiling.slabs * kSlabFragments * kWarpSize;
#pragma unroll 2
      for (int slab = 0; slab < tiling.slabs; ++slab, weights += kSlabFragments * kWarpSize) {
        Chunk fragments[kSlabFragments];
#pragma unroll
        for (int i = 0; i < kSlabFragments; ++i) fragments[i] = load_chunk(weights + i * kWarpSize);
        const Chunk values = load_chunk(h + slab * kSlabBytes);
#pragma unroll
        for (int i = 0; i < kSlabFragments; ++i) {
          multiply<T>(sums[i % 2], fragments[i], values.word[i / 2 * 2], values.word[i / 2 * 2 + 1]);
        }
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (!is_running(i)) continue;
        const auto gate = [&](int index) { return sums[index / 2][index % 2 * 2 + i] + widen(inputs[i][index]); };
        float& c = reinterpret_cast<float*>(state + 2 * tiling.h_bytes())[unit * kSequences + pair + i];
        c = sigmoid(gate(2)) * c + sigmoid(gate(0)) * tanhf(gate(3));
        const float result = sigmoid(gate(1)) * tanhf(c);
        reinterpret_cast<T*>(next_h + (pair + i) * tiling.row_bytes)[unit] = narrow<T>(result);
        const auto write = [&](float value, void* target, int64_t at) {
          if (!target) return;
          store_result(Values<1>{value}, Activation::identity, problem.overflow, static_cast<T*>(target) + at + unit);
        };
        write(result, problem.output, offset(i));
        // A weight beyond f16 is infinite, which the activations would hide.
        if (std::is_same_v<T, Half> && problem.overflow && !isfinite(gate(0) + gate(1) + gate(2) + gate(3))) {
          atomicExch(problem.overflow, 1);
        }
        if (step + 1 < walks[i].length) continue;
        write(result, problem.final_h, problem.state_offset(way, first + pair + i));
        write(c, problem.final_c, problem.state_offset(way, first + pair + i));
      }
    }
  }
}

Tiling tiling_of(int hidden, DType dtype) { return {hidden, static_cast<int>(size_of(dtype))}; }

int64_t block_count(int directions, int64_t batch) { return directions * ceil_div(batch, kSequences); }

}  // namespace

// [direction][group][slab][fragment][lane][word]. A fragment's upper rows are one gate and its lower rows the next.
Buffer pack_lstm(const LstmWeights& weights, const float* recurrent) {
  const Tiling tiling = tiling_of(weights.hidden, weights.dtype);
  const int64_t hidden = weights.hidden, slabs = int64_t{weights.directions()} * tiling.groups * tiling.slabs;
  return with_float_type(weights.dtype, [&]<class T>(T) {
    constexpr int kPerWord = kChunkElements<T> / 4;
    std::vector<T> packed(slabs * kSlabFragments * kWarpSize * kChunkElements<T>);
    for (int64_t i = 0; i < std::ssize(packed); ++i) {
      const int64_t word = i / kPerWord % 4, chunk = i / kChunkElements<T>, lane = chunk % kWarpSize;
      const int64_t fragment = chunk / kWarpSize % kSlabFragments, slab = chunk / kWarpSize / kSlabFragments;
      const int64_t group = slab / tiling.slabs, unit = group % tiling.groups * kGroupUnits + lane / 4;
      const int64_t gate = group / tiling.groups * kLstmGates + fragment % 2 * 2 + word % 2;
      const int64_t h_word = (slab % tiling.slabs * 4 + lane % 4) * 4 + fragment / 2 * 2 + word / 2;
      const int64_t k = h_word * kPerWord + i % kPerWord;
      if (unit < hidden && k < hidden) packed[i] = from_float<T>(recurrent[(gate * hidden + unit) * hidden + k]);
    }
    return Buffer::upload(weights.device, packed.data(), packed.size() * sizeof(T));
  });
}

size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch) {
  const int bytes = tiling_of(weights.hidden, weights.dtype).state_bytes();
  return bytes <= kMaxSharedBytes ? 0 : block_count(weights.directions(), batch) * bytes;
}

void lstm(const Queue& queue, const LstmProblem& problem) {
  const Tiling tiling = tiling_of(problem.hidden, problem.dtype);
  const bool fits = tiling.state_bytes() <= kMaxSharedBytes;
  const LaunchShape shape{block_count(problem.directions, problem.batch), lesser(tiling.groups, kMaxWarps) * kWarpSize,
                          fits ? static_cast<size_t>(tiling.state_bytes()) : 0};
  with_float_type(problem.dtype, [&]<class T>(T) {
    launch(queue, shape, run_sequences<T>, problem, fits ? nullptr : queue.scratch.data());
  });
}

}  // namespace ws::cuda
