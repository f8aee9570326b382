#include "kernels/crow/weights.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {
namespace {

constexpr int kWarps = kBlockThreads / kWarpSize;
constexpr int kRoundPixels = 16;  // Few enough that their second reading comes from L1 or L2.
constexpr int kWeighThreads = 1024;

// A block owns one part of an image. In each round a warp finds a pixel's response, and then a thread adds kWidth
// channels of all the round's pixels to the part's sums.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) sum_parts(const CrowProblem problem) {
  auto* responses = reinterpret_cast<float*>(shared_memory());
  const int64_t channels = problem.channels, part = block_in_grid();
  const int first = block_in_grid() % problem.parts * problem.part_pixels;
  const int end = lesser(first + problem.part_pixels, problem.pixels);
  float energy = 0;
  for (int round = first; round < end; round += kRoundPixels) {
    const T* pixels =
        static_cast<const T*>(problem.features) + (part / problem.parts * problem.pixels + round) * channels;
    const int count = lesser(kRoundPixels, end - round);
    for (int pixel = thread_in_block() / kWarpSize; pixel < count; pixel += kWarps) {
      float response = 0;
#pragma unroll 4
      for (int c = lane_in_warp() * kWidth; c < (problem.params.spatial_weights ? channels : 0);
           c += kWarpSize * kWidth) {
        const auto values = load<kWidth>(pixels + pixel * channels + c);
#pragma unroll
        for (const float value : values.at) response += value;
      }
      response = warp_sum(response);
      if (lane_in_warp() == 0) {
        responses[pixel] = response;
        responses[kRoundPixels + pixel] = spatial_weight(problem.params, response);
      }
    }
    __syncthreads();
    for (int c = thread_in_block() * kWidth; c < channels; c += kBlockThreads * kWidth) {
      float *sums_at = problem.sums + part * channels + c, *counts_at = problem.counts + part * channels + c;
      auto sums = round == first ? Values<kWidth>{} : load<kWidth>(sums_at);
      auto counts = round == first ? Values<kWidth>{} : load<kWidth>(counts_at);
#pragma unroll 4
      for (int pixel = 0; pixel < count; ++pixel) {
        const auto values = load<kWidth>(pixels + pixel * channels + c);
        add_scaled(sums, values, responses[kRoundPixels + pixel]);
#pragma unroll
        for (int i = 0; i < kWidth; ++i) counts.at[i] += values.at[i] > 0 ? 1.0f : 0.0f;
      }
      store(sums, sums_at);
      store(counts, counts_at);
    }
    if (thread_in_block() == 0) {
      for (int pixel = 0; pixel < count; ++pixel) energy += response_energy(responses[pixel]);
    }
    __syncthreads();
  }
  if (thread_in_block() == 0) problem.energies[part] = energy;
}

// A block owns one image, and a thread every 1024th channel.
__global__ void __launch_bounds__(kWeighThreads) weigh_images(const CrowProblem problem) {
  static_assert(kWeighThreads == kWarpSize * kWarpSize);
  auto* warp_counts = reinterpret_cast<float*>(shared_memory());
  const int channels = problem.channels;
  const int64_t image = block_in_grid();
  float* output = problem.output + image * channels;
  float counts = 0;
  for (int c = thread_in_block(); c < channels; c += kWeighThreads) {
    counts += output[c] = sum_of_parts(problem, problem.counts, image, channels, c);
  }
  counts = warp_sum(counts);
  if (lane_in_warp() == 0) warp_counts[thread_in_block() / kWarpSize] = counts;
  __syncthreads();
  const float all_counts = warp_sum(warp_counts[lane_in_warp()]);
  const float factor = spatial_factor(problem.params, sum_of_parts(problem, problem.energies, image, 1, 0));
  for (int c = thread_in_block(); c < channels; c += kWeighThreads) {
    output[c] = sum_of_parts(problem, problem.sums, image, channels, c) * factor *
                channel_weight(problem.params, output[c], all_counts);
  }
}

}  // namespace

void crow(const Queue& queue, const CrowProblem& problem) {
  with_widest_access(problem.dtype, problem.channels, {problem.features}, [&]<class T, int kWidth>(T, Width<kWidth>) {
    launch(queue, {int64_t{problem.batch} * problem.parts, kBlockThreads, sizeof(float) * 2 * kRoundPixels},
           sum_parts<T, kWidth>, problem);
  });
  launch(queue, {problem.batch, kWeighThreads, sizeof(float) * kWarpSize}, weigh_images, problem);
}

}  // namespace ws::cuda
