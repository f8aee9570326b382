// The tile engine's loader for deformable convolution: it blends samples straight into the tile.
#include "kernels/cpu/tile_engine.h"
#include "kernels/deform_conv/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deform_conv/deform_conv_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T>
struct Corners {
  const T* pixels[4];
  float weights[4];
};

template <class T, class Element>
HWY_INLINE void blend(const Corners<T>& corners, int channels, Element* target) {
  const T *a = corners.pixels[0], *b = corners.pixels[1], *c = corners.pixels[2], *d = corners.pixels[3];
  const Floats wa = splat(corners.weights[0]), wb = splat(corners.weights[1]);
  const Floats wc = splat(corners.weights[2]), wd = splat(corners.weights[3]);
  const auto blend_at = [&](int i, int count) HWY_ATTR {
    const Floats upper = hn::MulAdd(load(b + i, count), wb, hn::Mul(load(a + i, count), wa));
    store(hn::MulAdd(load(d + i, count), wd, hn::MulAdd(load(c + i, count), wc, upper)), target + i, count);
  };
  int i = 0;
  for (; i + kLanes <= channels; i += kLanes) blend_at(i, kLanes);
  if (i < channels) blend_at(i, channels - i);
}

// Works through runs of channels that share a tap and an offset group, and so share their samples.
template <class T, class Element>
void gather_samples(const DeformProblem& shared_problem, const TileRequest& request) {
  const DeformProblem problem = shared_problem;  // A copy, which the stores below cannot alias.
  // Outside corners point here: a zero weight on a real pixel would turn Inf into NaN.
  constexpr int kMaxRun = 1024;
  alignas(64) static constexpr T kOutside[kMaxRun] = {};
  const MapSize in = problem.conv.in;
  const int channels = in.channels / problem.conv.product.groups, shared = in.channels / problem.offset_groups;
  const int64_t stride = int64_t{request.stride_words} * sizeof(float) / sizeof(Element);
  const int64_t corner_steps[4] = {0, in.channels, int64_t{in.width} * in.channels,
                                   (in.width + int64_t{1}) * in.channels};
  const auto read = [&](const void* values, int64_t index) {
    return problem.f32_offsets ? static_cast<const float*>(values)[index]
                               : to_float(static_cast<const T*>(values)[index]);
  };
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
      const int64_t origin = element_offset(in, pixel.image, sample.top, sample.left) + channel;
#pragma GCC unroll 4
      for (int corner = 0; corner < 4; ++corner) {
        table[row].pixels[corner] = sample.has(corner, in)
                                        ? static_cast<const T*>(problem.conv.input) + (origin + corner_steps[corner])
                                        : kOutside;
        table[row].weights[corner] = sample.weight[corner];
      }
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

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(gather_deformed);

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

}  // namespace ws::cpu
#endif
