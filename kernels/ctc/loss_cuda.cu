// Everything that can be done for all frames at once is: emissions before the recursion, and occupancy after it. The
// two directions of the recursion run at the same time, in different blocks.
#include "kernels/core/carver.h"
#include "kernels/ctc/softmax.cuh"
#include "kernels/ctc/wide.h"

namespace ws::cuda {
namespace {

constexpr int kMostStripThreads = 384;  // Leaves each thread 168 registers.
constexpr int kFramesAhead = 6;         // As many as fit the registers: their steps hide the loads of the next ones.

struct Workspace {
  Wide* emissions;           // [row][longest + 1]; the blank's is after the last label's.
  Wide *forward, *backward;  // [row][longest]
  Wide* totals;
};

Workspace lay_out(Carver& carver, const CtcFrames& input, int64_t longest) {
  return {carver.take<Wide>(input.rows() * (longest + 1)), carver.take<Wide>(input.rows() * longest),
          carver.take<Wide>(input.rows() * longest), carver.take<Wide>(input.batch)};
}

__device__ __forceinline__ Wide wide_zero() { return {0, kZeroExponent}; }

// For whole exponents up to 127; 0 from -127 down.
__device__ __forceinline__ float power_of_two(float exponent) {
  return __uint_as_float(__float_as_uint(fmaxf(exponent, -127.0f) + (0x1p23f + 127)) << 23);
}

__device__ __forceinline__ Wide wide_exp(float log) {
  if (log < -kLargestLog) return wide_zero();
  if (!(log <= kLargestLog)) return {NAN, 0};
  const float exponent = rintf(log * kLog2E);
  // The remainder of a huge log is only rounding.
  return {expf(clamp(fmaf(-exponent, kLn2Low, fmaf(-exponent, kLn2High, log)), -1, 1)), exponent};
}

__device__ __forceinline__ Wide plus(const Wide& a, const Wide& b) {
  const float top = fmaxf(a.exponent, b.exponent);
  return {a.mantissa * power_of_two(a.exponent - top) + b.mantissa * power_of_two(b.exponent - top), top};
}

// Brings the mantissa back into [1, 2), by a product so that 0 and NaN stay.
__device__ __forceinline__ Wide times(const Wide& a, const Wide& b) {
  const float product = a.mantissa * b.mantissa;
  const uint32_t field = __float_as_uint(product) & 0x7f800000u;
  const float excess = __uint_as_float(field >> 23 | __float_as_uint(0x1p23f)) - (0x1p23f + 127);
  return {product * __uint_as_float(0x7f000000u - field), fmaxf(a.exponent + b.exponent + excess, kZeroExponent)};
}

// A warp owns one frame.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) find_emissions(const CtcLossProblem problem, const Workspace work) {
  const CtcBatch& batch = problem.batch;
  const WarpFrame at = frame_of_warp(batch.input);
  if (at.sample >= batch.input.batch) return;
  const CtcSample sample = batch.samples[at.sample];
  if (at.frame >= sample.frames) return;
  const T* scores = static_cast<const T*>(batch.input.scores.data) + batch.input.offset(at.sample, at.frame);
  const Normalizer normalizer = warp_normalizer<kWidth>(batch.input, scores);
  for (int l = lane_in_warp(); l <= sample.label_count; l += kWarpSize) {
    const float score = widen(scores[l < sample.label_count ? sample.labels[l] : batch.input.params.blank]);
    work.emissions[at.row * (batch.longest + 1) + l] = wide_exp(normalizer.log_probability(score));
  }
  if (problem.occupancy && lane_in_warp() == 0) {
    problem.occupancy[at.row * batch.occupancy_width() + kShiftColumn] = normalizer.shift;
    problem.occupancy[at.row * batch.occupancy_width() + kLogSumColumn] = normalizer.log_sum;
  }
}

// One thread's column of the lattice, from the frame where its direction starts.
struct Column {
  const Wide *label_emissions, *blank_emissions;
  const Wide* border;  // For the first thread of a later strip: the states of the label before its own.
  Wide* states;        // Null for the last blank, which has no label.
  int64_t emission_step, state_step;
  int frames;
  bool skips;
};

struct FrameInputs {
  Wide label, blank, border;
};

__device__ __forceinline__ void load_frames(const Column& column, int first, FrameInputs (&inputs)[kFramesAhead]) {
#pragma unroll
  for (int i = 0; i < kFramesAhead; ++i) {
    const int64_t frame = lesser(first + i, column.frames - 1);
    inputs[i] = {column.label_emissions[frame * column.emission_step],
                 column.blank_emissions[frame * column.emission_step],
                 column.border ? column.border[frame * column.state_step] : wide_zero()};
  }
}

struct States {
  Wide blank, label, neighbour;
};

// Every thread of the block calls it. `exchange` has two rows, so that a frame needs one barrier.
__device__ __forceinline__ void run_column(const Column& column, Wide* exchange, States& now) {
  FrameInputs inputs[kFramesAhead], next[kFramesAhead];
  load_frames(column, 0, next);
  for (int first = 0; first < column.frames; first += kFramesAhead) {
#pragma unroll
    for (int i = 0; i < kFramesAhead; ++i) inputs[i] = next[i];
    load_frames(column, first + kFramesAhead, next);
#pragma unroll
    for (int i = 0; i < kFramesAhead; ++i) {
      if (first + i >= column.frames) break;
      const Wide both = plus(now.blank, now.neighbour);
      now.label = times(plus(now.label, column.skips ? both : now.blank), inputs[i].label);
      static_assert(kFramesAhead % 2 == 0);
      Wide* own = exchange + i % 2 * kMostStripThreads + thread_in_block();
      *own = now.label;
      if (column.states) column.states[(first + i) * column.state_step] = now.label;
      now.blank = times(both, inputs[i].blank);
      __syncthreads();
      now.neighbour = thread_in_block() == 0 ? inputs[i].border : own[-1];
    }
  }
}

// A block owns one direction of one sample, and a thread one label and the blank before it. Labels beyond the block's
// size are further strips, each of which reads its border from the states that the one before has stored.
__global__ void __launch_bounds__(kMostStripThreads) recurse(const CtcLossProblem problem, const Workspace work) {
  const CtcBatch& batch = problem.batch;
  const int index = block_in_grid() % batch.input.batch, direction = block_in_grid() < batch.input.batch ? 1 : -1;
  const CtcSample sample = batch.samples[index];
  const int count = sample.label_count;
  auto* exchange = reinterpret_cast<Wide*>(shared_memory());
  auto* met_nan = reinterpret_cast<int*>(exchange + 2 * kMostStripThreads);
  if (thread_in_block() == 0) *met_nan = 0;
  const int64_t row = int64_t{index} * batch.input.frames + (direction > 0 ? 0 : sample.frames - 1);
  Wide total = wide_zero();
  for (int strip = 0; strip <= count && sample.frames > 0; strip += static_cast<int>(blockDim.x)) {
    __syncthreads();
    const int position = strip + thread_in_block();
    const bool has_label = position < count;
    const int l = !has_label ? count : direction > 0 ? position : count - 1 - position;
    const Wide* emissions = work.emissions + row * (batch.longest + 1);
    Wide* states = (direction > 0 ? work.forward : work.backward) + row * batch.longest;
    const int previous = direction > 0 ? position - 1 : count - position;
    States now{position == 0 ? Wide{1, 0} : wide_zero(), wide_zero(), wide_zero()};
    run_column(
        {emissions + l, emissions + count, strip > 0 && position == strip ? states + previous : nullptr,
         has_label ? states + l : nullptr, int64_t{direction} * (batch.longest + 1), int64_t{direction} * batch.longest,
         sample.frames, has_label && position > 0 && sample.labels[l] != sample.labels[previous]},
        exchange, now);
    // NaN never leaves a state, but may have come too late to reach the end.
    if (isnan(now.label.mantissa)) *met_nan = 1;
    total = plus(now.blank, now.neighbour);
  }
  __syncthreads();
  if (direction < 0 || thread_in_block() != count % static_cast<int>(blockDim.x)) return;
  if (sample.frames == 0 && count == 0) total = {1, 0};
  if (sample.frames < 0 || *met_nan) total = {NAN, 0};
  work.totals[index] = total;
  problem.losses[index] = reported_loss(problem, loss_of(total));
}

// A warp owns one frame.
__global__ void __launch_bounds__(kBlockThreads) find_occupancy(const CtcLossProblem problem, const Workspace work) {
  const CtcBatch& batch = problem.batch;
  const WarpFrame at = frame_of_warp(batch.input);
  if (at.sample >= batch.input.batch) return;
  const CtcSample sample = batch.samples[at.sample];
  const Wide total = work.totals[at.sample];
  const bool has_path = at.frame < sample.frames && total.mantissa > 0;
  const Wide* emissions = work.emissions + at.row * (batch.longest + 1);
  float* row = problem.occupancy + at.row * batch.occupancy_width();
  float sum = 0;
  for (int l = lane_in_warp(); l < batch.longest; l += kWarpSize) {
    float share = 0;
    if (has_path && l < sample.label_count && emissions[l].mantissa > 0) {
      const Wide so_far = work.forward[at.row * batch.longest + l], onward = work.backward[at.row * batch.longest + l];
      // Exponents beyond 2^24 are rounded, so the share is capped.
      const float exponent = so_far.exponent + (onward.exponent - emissions[l].exponent) - total.exponent;
      share = fminf(so_far.mantissa * onward.mantissa / (emissions[l].mantissa * total.mantissa) *
                        power_of_two(fminf(exponent, 8.0f)),
                    1.0f);
    }
    sum += row[kFirstLabelColumn + l] = share;
  }
  sum = warp_sum(sum);
  if (lane_in_warp() != 0) return;
  row[kBlankColumn] = blank_share(sum, has_path && emissions[sample.label_count].mantissa > 0);
  if (has_path) return;
  row[kShiftColumn] = 0;
  row[kLogSumColumn] = log_sum_without_path(total, at.frame < sample.frames);
}

// One warp; a lane owns every 32nd sample.
__global__ void __launch_bounds__(kWarpSize)
    reduce_losses(const CtcLossProblem problem, CtcReduction reduction, float* result) {
  float sum = 0;
  for (int sample = lane_in_warp(); sample < problem.batch.input.batch; sample += kWarpSize) {
    sum += problem.losses[sample] * problem.batch.reduction_factor(reduction, sample);
  }
  sum = warp_sum(sum);
  if (lane_in_warp() == 0) *result = sum;
}

}  // namespace

size_t ctc_loss_scratch_bytes(const Device&, const CtcFrames& input, int longest) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, input, longest); });
}

void ctc_loss(const Queue& queue, const CtcLossProblem& problem) {
  const CtcFrames& input = problem.batch.input;
  Carver carver(queue.scratch);
  const Workspace work = lay_out(carver, input, problem.batch.longest);
  const bool has_frames = input.frames > 0, wants_occupancy = has_frames && problem.occupancy;
  with_widest_access(input.scores.dtype, input.classes, {input.scores.data},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       if (has_frames)
                         launch(queue, warp_per_item(input.rows()), find_emissions<T, kWidth>, problem, work);
                     });
  launch(queue,
         {int64_t{input.batch} * (wants_occupancy ? 2 : 1),
          std::min(round_up(problem.batch.longest + 1, kWarpSize), kMostStripThreads),
          sizeof(Wide) * 2 * kMostStripThreads + sizeof(int)},
         recurse, problem, work);
  if (wants_occupancy) launch(queue, warp_per_item(input.rows()), find_occupancy, problem, work);
}

void reduce_ctc_losses(const Queue& queue, const CtcLossProblem& problem, CtcReduction reduction, float* result) {
  launch(queue, {1, kWarpSize}, reduce_losses, problem, reduction, result);
}

}  // namespace ws::cuda
