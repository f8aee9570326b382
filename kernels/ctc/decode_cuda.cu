// All frames are ranked at once; then a warp decodes one sample.
#include "kernels/ctc/beam_search.h"
#include "kernels/ctc/softmax.cuh"
#include "kernels/top_k/rank_key.h"

namespace ws::cuda {
namespace {

// Of the chunks first, first + step, ...: the best class whose key is at least `from`, as rank key and index.
template <int kWidth, class T>
__device__ __forceinline__ uint64_t best_key(const T* scores, int classes, int first, int step, uint64_t from) {
  uint64_t best = UINT64_MAX;
#pragma unroll 2
  for (int c = first * kWidth; c < classes; c += step * kWidth) {
    const auto values = load<kWidth>(scores + c);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const uint64_t key = uint64_t{rank_key(values.at[i])} << 32 | static_cast<uint32_t>(c + i);
      if (key >= from) best = lesser(best, key);
    }
  }
  return best;
}

// A warp owns one frame, and a lane knows the best class left in every 32nd chunk. When that class is taken, the whole
// warp looks for the lane's next.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) rank_frames(const CtcDecodeProblem problem) {
  const CtcFrames& input = problem.input;
  const WarpFrame at = frame_of_warp(input);
  if (at.sample >= input.batch || at.frame >= input.length(at.sample)) return;
  const T* scores = static_cast<const T*>(input.scores.data) + input.offset(at.sample, at.frame);
  const Normalizer normalizer = warp_normalizer<kWidth>(input, scores);
  const int lane = lane_in_warp();
  if (lane == 0) problem.normalizers[at.row] = normalizer;
  uint64_t own = best_key<kWidth>(scores, input.classes, lane, kWarpSize, 0);
  for (int rank = 0;;) {
    const uint64_t key = warp_least(own);
    const auto label = static_cast<int>(key & UINT32_MAX);
    if (lane == 0)
      problem.ranked[at.row * problem.ranks + rank] = {label, normalizer.log_probability(widen(scores[label]))};
    if (++rank == problem.ranks) return;
    const int owner = label / kWidth % kWarpSize;
    const uint64_t next =
        warp_least(best_key<kWidth>(scores, input.classes, owner + lane * kWarpSize, kWarpSize * kWarpSize, key + 1));
    if (lane == owner) own = next;
  }
}

// A warp owns one sample, and a lane every 32nd frame.
__global__ void __launch_bounds__(kWarpSize) collapse_paths(const CtcDecodeProblem problem) {
  const CtcFrames& input = problem.input;
  const int sample = block_in_grid(), frames = input.length(sample);
  const RankedClass* path = problem.ranked + int64_t{sample} * input.frames;
  int64_t* labels = problem.labels + int64_t{sample} * input.frames;
  int count = 0;
  float sum = 0;
  for (int first = 0; first < frames; first += kWarpSize) {
    const int frame = first + lane_in_warp();
    const RankedClass best = frame < frames ? path[frame] : RankedClass{input.params.blank, 0};
    const bool is_new = best.label != input.params.blank && (frame == 0 || path[frame - 1].label != best.label);
    const uint32_t new_labels = __ballot_sync(kAllLanes, is_new);
    if (is_new) labels[count + __popc(new_labels & lanes_below())] = best.label;
    count += __popc(new_labels);
    sum += best.log_probability;
  }
  for (int at = count + lane_in_warp(); at < input.frames; at += kWarpSize) labels[at] = -1;
  sum = warp_sum(sum);
  if (lane_in_warp() != 0) return;
  problem.lengths[sample] = count;
  problem.log_probabilities[sample] = frames < 0 ? NAN : sum;
}

struct OneWarp {
  static constexpr int kSize = kWarpSize;
  __device__ static int member() { return lane_in_warp(); }
  __device__ static void sync() { __syncwarp(); }
  __device__ static int exchange(int* target, int value) { return atomicExch(target, value); }

  template <class WinsTie>
  __device__ __forceinline__ static int best(const float* scores, int count, const WinsTie& wins_tie) {
    float own = -INFINITY;
    for (int index = member(); index < count; index += kSize) own = fmaxf(own, scores[index]);
    const float top = -warp_least(-own);
    if (top == -INFINITY) return -1;
    int best = -1;
    for (int index = member(); index < count && own == top; index += kSize) {
      if (scores[index] == top && (best < 0 || wins_tie(index, best))) best = index;
    }
    const uint32_t tied = __ballot_sync(kAllLanes, best >= 0);
    for (int distance = kSize / 2; distance > 0 && __popc(tied) > 1; distance /= 2) {
      const int other = __shfl_xor_sync(kAllLanes, best, distance);
      if (other >= 0 && (best < 0 || wins_tie(other, best))) best = other;
    }
    sync();  // The caller goes on to change what was compared.
    return __shfl_sync(kAllLanes, best, __ffs(tied) - 1);
  }
};

__global__ void __launch_bounds__(kWarpSize) search_beams(const CtcDecodeProblem problem, bool in_shared) {
  std::byte* memory = in_shared ? shared_memory() : problem.beams + block_in_grid() * beam_bytes(problem.width);
  BeamSearch<OneWarp>(problem, block_in_grid(), memory).run();
}

}  // namespace

void ctc_decode(const Queue& queue, const CtcDecodeProblem& problem) {
  constexpr size_t kMostSharedBytes = 48 << 10;
  const CtcFrames& input = problem.input;
  with_widest_access(input.scores.dtype, input.classes, {input.scores.data},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       if (input.frames > 0)
                         launch(queue, warp_per_item(input.rows()), rank_frames<T, kWidth>, problem);
                     });
  if (problem.width == 0) return launch(queue, {input.batch, kWarpSize}, collapse_paths, problem);
  const bool in_shared = beam_bytes(problem.width) <= kMostSharedBytes;
  launch(queue, {input.batch, kWarpSize, in_shared ? beam_bytes(problem.width) : 0}, search_beams, problem, in_shared);
}

}  // namespace ws::cuda
