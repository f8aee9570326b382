#include "kernels/cpu/parallel.h"
#include "kernels/crow/weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/crow/crow_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// kPixels at a time, which share the loads and stores of the sums. Returns their energy.
template <class T, int kPixels>
HWY_INLINE float add_pixels(const CrowParams& params, const T* pixels, int64_t channels, float* sums, float* counts) {
  Floats weights[kPixels];
  float energy = 0;
#pragma GCC unroll 4
  for (Floats& response : weights) response = zeros();
  for (int c = 0; c < channels && params.spatial_weights; c += kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i)
      weights[i] = hn::Add(weights[i], load(pixels + i * channels + c, static_cast<int>(channels - c)));
  }
#pragma GCC unroll 4
  for (Floats& weight : weights) {
    const float response = sum_of(weight);
    energy += response_energy(response);
    weight = splat(spatial_weight(params, response));
  }
  for (int c = 0; c < channels; c += kLanes) {
    const int lanes = static_cast<int>(channels - c);
    Floats sum = load(sums + c, lanes), count = load(counts + c, lanes);
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i) {
      const Floats values = load(pixels + i * channels + c, lanes);
      sum = hn::MulAdd(values, weights[i], sum);
      count = hn::Add(count, hn::IfThenElseZero(hn::Gt(values, zeros()), splat(1.0f)));
    }
    store(sum, sums + c, lanes);
    store(count, counts + c, lanes);
  }
  return energy;
}

template <class T>
void sum_part_as(const CrowProblem& problem, int64_t part) {
  const int64_t channels = problem.channels, first = part % problem.parts * problem.part_pixels;
  const int64_t end = std::min<int64_t>(first + problem.part_pixels, problem.pixels);
  const T* image = static_cast<const T*>(problem.features) + part / problem.parts * problem.pixels * channels;
  float *sums = problem.sums + part * channels, *counts = problem.counts + part * channels;
  std::fill_n(sums, channels, 0.0f);
  std::fill_n(counts, channels, 0.0f);
  float energy = 0;
  int64_t pixel = first;
  for (; pixel + 4 <= end; pixel += 4)
    energy += add_pixels<T, 4>(problem.params, image + pixel * channels, channels, sums, counts);
  for (; pixel < end; ++pixel)
    energy += add_pixels<T, 1>(problem.params, image + pixel * channels, channels, sums, counts);
  problem.energies[part] = energy;
}

void sum_part(const CrowProblem& problem, int64_t part) {
  with_float_type(problem.dtype, [&]<class T>(T) { sum_part_as<T>(problem, part); });
}

void weigh_image(const CrowProblem& problem, int64_t image) {
  const int channels = problem.channels;
  float* output = problem.output + image * channels;
  double all_counts = 0;
  for (int c = 0; c < channels; ++c)
    all_counts += output[c] = sum_of_parts(problem, problem.counts, image, channels, c);
  const float factor = spatial_factor(problem.params, sum_of_parts(problem, problem.energies, image, 1, 0));
  for (int c = 0; c < channels; ++c) {
    output[c] = sum_of_parts(problem, problem.sums, image, channels, c) * factor *
                channel_weight(problem.params, output[c], static_cast<float>(all_counts));
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(sum_part);
HWY_EXPORT(weigh_image);

void crow(const Queue& queue, const CrowProblem& problem) {
  parallel_for(queue.device.workers, int64_t{problem.batch} * problem.parts, [&](int64_t part, int) {
    HWY_DYNAMIC_DISPATCH(sum_part)(problem, part);
  });
  parallel_for(queue.device.workers, problem.batch, [&](int64_t image, int) {
    HWY_DYNAMIC_DISPATCH(weigh_image)(problem, image);
  });
}

}  // namespace ws::cpu
#endif
