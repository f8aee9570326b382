// The tile engine's loader for deformable convolution, which blends samples straight into the tile, and the depthwise
// form, which needs no product.
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/deform_conv/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deform_conv/deform_conv_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/deform_conv/corners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Channels that share a tap and an offset group, and so share their samples.
struct Run {
  int sample;  // Among an output pixel's.
  int channel, length, tile_offset;
};

// Runs whose samples are near each other in the offsets, so that a few vectors load them all.
struct RunBatch {
  static constexpr int kSize = 64;

  Run runs[kSize];
  int count = 0, first_sample = INT32_MAX, end_sample = 0;

  bool add(const Run& run) {
    const int first = std::min(first_sample, run.sample), end = std::max(end_sample, run.sample + 1);
    if (count == kSize || end - first > kSize) return false;
    first_sample = first;
    end_sample = end;
    runs[count++] = run;
    return true;
  }
};

// The samples of a few pixels, by pixel and then sample.
struct SampleTable {
  static constexpr int kSize = 256;

  alignas(64) float positions[2 * kSize + 32], mask[kSize + 16];  // (y, x) pairs; with room for a last whole vector.
  float weights[4][kSize];
  int32_t pixels[4][kSize];  // Within the image, or -1.
};

// bilinear_sample for a vector of samples. One at a time, they would cost a narrow layer an eighth of its time.
HWY_INLINE void find_corners(SampleTable& table, int count, const MapSize in) {
  const hn::RebindToSigned<Tag> ints;
  const auto within = [&](auto index, int extent) HWY_ATTR {
    return hn::And(hn::Gt(index, hn::Set(ints, -1)), hn::Lt(index, hn::Set(ints, extent)));
  };
  const auto reaches = [](Floats position, int extent) HWY_ATTR {
    return hn::And(hn::Gt(position, splat(-1)), hn::Lt(position, splat(static_cast<float>(extent))));
  };
  for (int i = 0; i < count; i += kLanes) {
    Floats y, x;
    hn::LoadInterleaved2(Tag(), table.positions + 2 * i, y, x);
    const auto hits = hn::And(reaches(y, in.height), reaches(x, in.width));
    y = hn::IfThenElse(hits, y, splat(-2));
    x = hn::IfThenElse(hits, x, splat(-2));
    const Floats scale = hn::IfThenElseZero(hits, load(table.mask + i)), down = hn::Sub(y, hn::Floor(y)),
                 right = hn::Sub(x, hn::Floor(x));
    const Floats line_weights[2] = {hn::Mul(hn::Sub(splat(1), down), scale), hn::Mul(down, scale)};
    const Floats column_weights[2] = {hn::Sub(splat(1), right), right};
#pragma GCC unroll 4
    for (int corner = 0; corner < 4; ++corner) {
      const auto line = hn::Add(hn::ConvertTo(ints, hn::Floor(y)), hn::Set(ints, corner / 2));
      const auto column = hn::Add(hn::ConvertTo(ints, hn::Floor(x)), hn::Set(ints, corner % 2));
      const auto pixel = hn::Add(hn::Mul(line, hn::Set(ints, in.width)), column);
      hn::StoreU(hn::IfThenElse(hn::And(within(line, in.height), within(column, in.width)), pixel, hn::Set(ints, -1)),
                 ints, table.pixels[corner] + i);
      store(hn::Mul(line_weights[corner / 2], column_weights[corner % 2]), table.weights[corner] + i);
    }
  }
}

template <class T, class Element>
HWY_INLINE void blend(const SampleTable& table, int sample, const T* first_pixel, int64_t pixel_stride, int channels,
                      Element* target) {
  Corners<T> corners;
#pragma GCC unroll 4
  for (int corner = 0; corner < 4; ++corner) {
    const int pixel = table.pixels[corner][sample];
    corners.pixels[corner] = HWY_LIKELY(pixel >= 0) ? first_pixel + pixel * pixel_stride : kOutside<T>;
    corners.weights[corner] = table.weights[corner][sample];
  }
  const Blender<T> blender(corners);
  int i = 0;
  for (; i + 4 * kLanes <= channels; i += 4 * kLanes) {  // All loads before the stores, which they might alias.
    const Floats a = blender.at(i, kLanes), b = blender.at(i + kLanes, kLanes), c = blender.at(i + 2 * kLanes, kLanes),
                 d = blender.at(i + 3 * kLanes, kLanes);
    store(a, target + i);
    store(b, target + i + kLanes);
    store(c, target + i + 2 * kLanes);
    store(d, target + i + 3 * kLanes);
  }
  for (; i < channels; i += kLanes) store(blender.at(i, channels - i), target + i, channels - i);
}

// deformed_position for `count` samples of one pixel. `taps` has their (y, x) within the window.
template <class Offset>
HWY_INLINE void place_samples(const DeformProblem& problem, int64_t first, int count, const Pixel& pixel,
                              const float* taps, float* positions, float* mask) {
  const Floats y = splat(static_cast<float>(problem.conv.window.y.origin(pixel.y)));
  const Floats x = splat(static_cast<float>(problem.conv.window.x.origin(pixel.x)));
  for (int i = 0; i < 2 * count; i += kLanes) {
    const Floats undeformed = hn::Add(load(taps + i), kLanes == 1 && i % 2 == 1 ? x : hn::OddEven(x, y));
    store(hn::Add(undeformed, load(static_cast<const Offset*>(problem.offsets) + 2 * first + i, 2 * count - i)),
          positions + i);
  }
  for (int i = 0; i < count; i += kLanes) {
    store(problem.mask ? load(static_cast<const Offset*>(problem.mask) + first + i, count - i) : splat(1), mask + i);
  }
}

// All runs of one pixel, then the next: their corners overlap, so most come from L1.
template <class T, class Element>
HWY_FLATTEN void gather_runs(const DeformProblem problem, const TileRequest request, const RunBatch& batch) {
  const MapSize in = problem.conv.in;
  const Window& window = problem.conv.window;
  const int64_t stride = int64_t{request.stride_words} * sizeof(float) / sizeof(Element);
  const int samples = batch.end_sample - batch.first_sample, table_rows = SampleTable::kSize / samples;
  float taps[2 * RunBatch::kSize] = {};
  for (int i = 0; i < samples; ++i) {
    const DeformTap tap = deform_tap(window, (batch.first_sample + i) % window.taps(), 0);
    taps[2 * i] = static_cast<float>(tap.y);
    taps[2 * i + 1] = static_cast<float>(tap.x);
  }
  SampleTable table;
  Pixel pixel = pixel_at(request.first_row, problem.conv.out), placed = pixel;
  for (int first = 0; first < request.rows; first += table_rows) {
    const int rows = std::min(table_rows, request.rows - first);
    for (int row = 0; row < rows; ++row, advance(placed, problem.conv.out)) {
      const int64_t index =
          int64_t{request.first_row + first + row} * problem.offset_groups * window.taps() + batch.first_sample;
      float *positions = table.positions + 2 * row * samples, *mask = table.mask + row * samples;
      problem.f32_offsets ? place_samples<float>(problem, index, samples, placed, taps, positions, mask)
                          : place_samples<T>(problem, index, samples, placed, taps, positions, mask);
    }
    find_corners(table, rows * samples, in);
    for (int row = 0; row < rows; ++row, advance(pixel, problem.conv.out)) {
      const T* image = static_cast<const T*>(problem.conv.input) + element_offset(in, pixel.image, 0, 0);
      Element* target = static_cast<Element*>(request.tile) + (first + row) * stride;
      const int row_start = row * samples - batch.first_sample;
      for (const Run& run : std::span(batch.runs, batch.count)) {
        blend(table, row_start + run.sample, image + run.channel, in.channels, run.length, target + run.tile_offset);
      }
    }
  }
}

template <class T, class Element>
void gather_samples(const DeformProblem& problem, const TileRequest& request) {
  const int channels = problem.conv.in.channels / problem.conv.product.groups;
  const int shared = problem.conv.in.channels / problem.offset_groups;
  const auto run_at = [&](int done) {
    const int depth = request.first_depth + done, channel = request.group * channels + depth % channels;
    return Run{deform_tap(problem.conv.window, depth / channels, channel / shared).index, channel,
               std::min({channels - depth % channels, shared - channel % shared, request.depth - done, kMaxRun}), done};
  };
  for (int done = 0; done < request.depth;) {
    RunBatch batch;
    while (done < request.depth && batch.add(run_at(done))) done += batch.runs[batch.count - 1].length;
    gather_runs<T, Element>(problem, request, batch);
  }
}

void gather_deformed(const DeformProblem& problem, const TileRequest& request) {
  if (request.operand == Operand::bf16_pair) return gather_samples<BFloat16, BFloat16>(problem, request);
  with_float_type(problem.conv.product.dtype, [&]<class T>(T) { gather_samples<T, float>(problem, request); });
}

template <class T>
HWY_FLATTEN void depthwise_pixel(const DeformProblem& problem, const float* weights, int row, const Pixel& pixel) {
  const ConvProblem& conv = problem.conv;
  const int channels = conv.in.channels, shared = channels / problem.offset_groups;
  HWY_ALIGN float sums[kMaxRun];
  for (int channel = 0, run = 0; channel < channels; channel += run) {
    run = std::min(shared - channel % shared, kMaxRun);
    for_each_vector(run, [&](int i, int) HWY_ATTR { store(zeros(), sums + i); });
    for_each_tap(conv.window, channel / shared, [&](int tap_number, const DeformTap& tap) HWY_ATTR {
      const BilinearSample sample = deformed_sample(problem, row, pixel, tap, OffsetReader<T>{problem.f32_offsets});
      const Blender<T> blender(corners_of<T>(conv, sample, pixel.image, channel));
      const float* factors = weights + int64_t{tap_number} * channels + channel;
      for_each_vector(run, [&](int i, int count) HWY_ATTR {
        store(hn::MulAdd(blender.at(i, count), load(factors + i, count), load(sums + i)), sums + i);
      });
    });
    for_each_vector(run, [&](int i, int count)
                             HWY_ATTR { finish<T>(conv.product.epilogue, load(sums + i), row, channel + i, count); });
  }
}

void depthwise_deformed_rows(const DeformProblem& shared_problem, const float* weights, int first, int end) {
  const DeformProblem problem = shared_problem;
  with_float_type(problem.conv.product.dtype, [&]<class T>(T) {
    Pixel pixel = pixel_at(first, problem.conv.out);
    for (int row = first; row < end; ++row, advance(pixel, problem.conv.out)) {
      depthwise_pixel<T>(problem, weights, row, pixel);
    }
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(gather_deformed);
HWY_EXPORT(depthwise_deformed_rows);

class DeformLoader final : public TileLoader {
 public:
  explicit DeformLoader(const DeformProblem& problem) : problem_(problem) {}

  RowBlock load(const TileRequest& request) const override {
    HWY_DYNAMIC_DISPATCH(gather_deformed)(problem_, request);
    return {request.tile, request.stride_words};
  }

 private:
  const DeformProblem& problem_;
};

}  // namespace

void deform_conv(const Queue& queue, const DeformProblem& problem) {
  multiply_tiles(queue, problem.conv.product, DeformLoader(problem), kDeepTile);
}

void depthwise_deform_conv(const Queue& queue, const DeformProblem& problem, const float* weights) {
  const ConvProblem& conv = problem.conv;
  parallel_ranges(queue.device.workers, conv.product.rows, conv.in.channels, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(depthwise_deformed_rows)(problem, weights, static_cast<int>(first), static_cast<int>(end));
  });
}

}  // namespace ws::cpu
#endif
