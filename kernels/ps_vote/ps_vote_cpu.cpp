// A task is one bin of every RoI. It first copies the bin's channels into a dense plane, which stays in the cache. A
// lane is a class. The classes' bins lie apart, but not far: instead of gathering, a vector walks the pixels that any
// of them touches, each lane with its own weights, most of them zero.
#include "kernels/core/carver.h"
#include "kernels/cpu/parallel.h"
#include "kernels/ps_vote/ps_vote.h"

#ifndef WS_PS_VOTE_WORKSPACE
#define WS_PS_VOTE_WORKSPACE
namespace ws::cpu {

struct VoteWorkspace {
  VoteWorkspace(Carver& carver, const VoteProblem& problem)
      : plane(carver.take<float>(round_up(int64_t{problem.params.values()}, kWidestVector) *
                                 problem.regions.map.height * problem.regions.map.width)),
        row_weights(carver.take<float>(kWidestVector * problem.regions.map.height)),
        column_weights(carver.take<float>(kWidestVector * problem.regions.map.width)),
        dx(carver.take<float>(problem.params.values())),
        dy(carver.take<float>(problem.params.values())) {}

  static constexpr int64_t kWidestVector = 16;
  float *plane, *row_weights, *column_weights, *dx, *dy;
};

}  // namespace ws::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ps_vote/ps_vote_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

static_assert(kLanes <= VoteWorkspace::kWidestVector);

// Pixels [first, first + count) along one axis, with a vector of weights for each.
struct WeighedPixels {
  int first, count;
  const float* weights;
};

// sample_axis and clamped_taps for a vector of shifts.
HWY_INLINE WeighedPixels weigh_axis(const FrameAxis& frame, int bin, int samples, Floats shifts, float* weights) {
  const float length = frame.size / static_cast<float>(frame.bins), step = length / static_cast<float>(samples);
  const auto last = static_cast<float>(frame.extent - 1);
  Floats origin = hn::Add(splat(frame.start + rounded_product(static_cast<float>(bin), length)), shifts);
  origin = hn::IfThenElse(hn::IsFinite(origin), origin, splat(-FLT_MAX));
  Floats positions[VoteParams::kMaxSamples], kept = zeros(), clamped = zeros();
  int first = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const Floats position = hn::Add(origin, splat(rounded_product(static_cast<float>(sample), step)));
    const auto inside = hn::And(hn::Ge(position, splat(-0.5f)), hn::Le(position, splat(last + 0.5f)));
    clamped = hn::Min(hn::Max(position, zeros()), splat(last));
    if (sample == 0) first = static_cast<int>(hn::GetLane(hn::MinOfLanes(Tag(), clamped)));
    positions[sample] = hn::IfThenElse(inside, clamped, splat(-2));
    kept = hn::Add(kept, hn::IfThenElseZero(inside, splat(1)));
  }
  const int count = std::min(static_cast<int>(hn::GetLane(hn::MaxOfLanes(Tag(), clamped))) + 2, frame.extent) - first;
  const Floats share = hn::Div(splat(1), hn::Max(kept, splat(1)));
  for (int i = 0; i < count; ++i) {
    const Floats pixel = splat(static_cast<float>(first + i));
    Floats sum = zeros();
    for (int sample = 0; sample < samples; ++sample) {
      sum = hn::Add(sum, hn::Max(hn::Sub(splat(1), hn::AbsDiff(positions[sample], pixel)), zeros()));
    }
    store(hn::Mul(sum, share), weights + int64_t{i} * kLanes);
  }
  return {first, count, weights};
}

// `plane` has a vector for each pixel.
HWY_INLINE Floats pool_vector(const float* plane, int width, const WeighedPixels& rows, const WeighedPixels& columns) {
  Floats sum = zeros();
  for (int64_t y = 0; y < rows.count; ++y) {
    const float* pixels = plane + ((rows.first + y) * width + columns.first) * kLanes;
    Floats line = zeros();
    for (int64_t x = 0; x < int64_t{columns.count} * kLanes; x += kLanes)
      line = hn::MulAdd(load(pixels + x), load(columns.weights + x), line);
    sum = hn::MulAdd(line, load(rows.weights + y * kLanes), sum);
  }
  return sum;
}

// One for each value. Pooling maps would give a bin outside them no offset, but here it has got the bias.
template <class T>
HWY_INLINE void spread_offsets(const VoteProblem& problem, const RoiFrame& frame, int64_t roi, int bin,
                               const VoteWorkspace& work) {
  const VoteParams& params = problem.params;
  const int sets = params.offset_sets();
  const bool is_moved = params.deformable &&
                        sample_axis(problem.regions.params, frame.y, bin / params.bins, 0).count > 0 &&
                        sample_axis(problem.regions.params, frame.x, bin % params.bins, 0).count > 0;
  int64_t start = (roi * problem.regions.bins() + bin) * 2 * sets;
  for (float* offsets : {work.dx, work.dy}) {
    if (is_moved) convert(static_cast<const T*>(problem.pooled_offsets) + start, offsets, sets);
    std::fill(offsets + (is_moved ? sets : 0), offsets + params.values(), is_moved ? offsets[params.classes] : 0);
    start += sets;
  }
}

template <class T>
HWY_FLATTEN void pool_image(const VoteProblem& problem, int image, int bin, const VoteWorkspace& work, float* values) {
  const VoteParams params = problem.params;
  const MapSize map = problem.regions.map;
  const int64_t pixels = int64_t{map.height} * map.width, width = params.values();
  const T* block =
      static_cast<const T*>(problem.regions.planes) + image * problem.regions.plane_elements() + bin * width;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int c = 0; c < width; c += kLanes)
      store(load(block + pixel * map.channels + c, params.values() - c), work.plane + c * pixels + pixel * kLanes);
  }
  for (int64_t roi = 0; roi < problem.regions.roi_count; ++roi) {
    if (image_of(problem.regions, roi) != image) continue;
    const RoiFrame frame = roi_frame(problem.regions, roi);
    if (frame.y.bins == 0) continue;
    spread_offsets<T>(problem, frame, roi, bin, work);
    WeighedPixels rows{}, columns{};
    for (int c = 0; c < width; c += kLanes) {
      const int count = params.values() - c;
      const auto weigh = [&](const FrameAxis& axis, int index, const float* offsets, float* weights) HWY_ATTR {
        const Floats shifts = hn::Mul(load(offsets + c, count), splat(offset_unit(problem.regions.params, axis)));
        return weigh_axis(axis, index, params.samples, shifts, weights);
      };
      if (c == 0 || params.deformable) {
        rows = weigh(frame.y, bin / params.bins, work.dy, work.row_weights);
        columns = weigh(frame.x, bin % params.bins, work.dx, work.column_weights);
      }
      store(pool_vector(work.plane + c * pixels, map.width, rows, columns), values + roi * width + c, count);
    }
  }
}

void pool_bin_of_all(const VoteProblem& problem, int bin, const VoteWorkspace& work, float* values) {
  std::fill_n(values, int64_t{problem.regions.roi_count} * problem.params.values(), 0.0f);
  with_float_type(problem.regions.dtype, [&]<class T>(T) {
    for (int image = 0; image < problem.regions.map.batch; ++image) pool_image<T>(problem, image, bin, work, values);
  });
}

// Leaves the sums in the first bin's place.
void add_bins(float* values, int64_t bin_stride, int bins, int count) {
  for (int i = 0; i < count; i += kLanes) {
    Floats sum = zeros();
    for (int bin = 0; bin < bins; ++bin) sum = hn::Add(sum, load(values + bin * bin_stride + i, count - i));
    store(sum, values + i, count - i);
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(pool_bin_of_all);
HWY_EXPORT(add_bins);

size_t worker_bytes(const VoteProblem& problem) {
  return carved_bytes([&](Carver& carver) { const VoteWorkspace counted(carver, problem); });
}

int64_t bin_stride(const VoteProblem& problem) { return int64_t{problem.regions.roi_count} * problem.params.values(); }

}  // namespace

size_t ps_vote_scratch_bytes(const Device& device, const VoteProblem& problem) {
  return device.workers * worker_bytes(problem) + sizeof(float) * problem.regions.bins() * bin_stride(problem);
}

void ps_vote(const Queue& queue, const VoteProblem& problem) {
  const int threads = queue.device.workers, bins = problem.regions.bins(), width = problem.params.values();
  const size_t bytes = worker_bytes(problem);
  auto* values = reinterpret_cast<float*>(queue.scratch.data() + threads * bytes);
  parallel_for(threads, bins, [&](int64_t bin, int worker) {
    Carver carver(queue.scratch.subspan(worker * bytes));
    HWY_DYNAMIC_DISPATCH(pool_bin_of_all)
    (problem, static_cast<int>(bin), {carver, problem}, values + bin * bin_stride(problem));
  });
  parallel_ranges(threads, problem.regions.roi_count, int64_t{bins} * width, [&](int64_t first, int64_t end) {
    for (int64_t roi = first; roi < end; ++roi) {
      HWY_DYNAMIC_DISPATCH(add_bins)(values + roi * width, bin_stride(problem), bins, width);
      for (int value = 0; value < width; ++value) problem.store_vote(roi, value, values[roi * width + value]);
    }
  });
}

}  // namespace ws::cpu
#endif
