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

template <class T, class Element>
HWY_INLINE void blend(const Corners<T>& corners, int channels, Element* target) {
  const Blender<T> blender(corners);
  for_each_vector(channels, [&](int i, int count) HWY_ATTR { store(blender.at(i, count), target + i, count); });
}

// Works through runs of channels that share a tap and an offset group, and so share their samples.
template <class T, class Element>
void gather_samples(const DeformProblem& shared_problem, const TileRequest& request) {
  const DeformProblem problem = shared_problem;  // A copy, which the stores below cannot alias.
  const MapSize in = problem.conv.in;
  const int channels = in.channels / problem.conv.product.groups, shared = in.channels / problem.offset_groups;
  const int64_t stride = int64_t{request.stride_words} * sizeof(float) / sizeof(Element);
  const OffsetReader<T> read{problem.f32_offsets};
  const Pixel first = pixel_at(request.first_row, problem.conv.out);
  for (int done = 0; done < request.depth;) {
    const int depth = request.first_depth + done, channel = request.group * channels + depth % channels;
    const int run = std::min({channels - depth % channels, shared - channel % shared, request.depth - done, kMaxRun});
    const DeformTap tap = deform_tap(problem.conv.window, depth / channels, channel / shared);
    // Addresses first, so that the loads of the blend wait for no arithmetic.
    Corners<T> table[kMaxTileRows];
    Pixel pixel = first;
    for (int row = 0; row < request.rows; ++row, advance(pixel, problem.conv.out)) {
      const BilinearSample sample = deformed_sample(problem, request.first_row + row, pixel, tap, read);
      table[row] = corners_of<T>(problem.conv, sample, pixel.image, channel);
    }
    Element* target = static_cast<Element*>(request.tile) + done;
    for (int row = 0, rows = request.rows; row < rows; ++row) blend(table[row], run, target + row * stride);
    done += run;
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
  multiply_tiles(queue, problem.conv.product, DeformLoader(problem));
}

void depthwise_deform_conv(const Queue& queue, const DeformProblem& problem, const float* weights) {
  const ConvProblem& conv = problem.conv;
  parallel_ranges(queue.device.workers, conv.product.rows, conv.in.channels, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(depthwise_deformed_rows)(problem, weights, static_cast<int>(first), static_cast<int>(end));
  });
}

}  // namespace ws::cpu
#endif
