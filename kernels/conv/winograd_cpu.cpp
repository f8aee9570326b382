// A task transforms a block of tiles, then for each panel of outputs does 36 small products and transforms back.
// Interpolation points: 0, 1, -1, 2, -2 and infinity.
#include <vector>

#include "kernels/conv/winograd.h"
#include "kernels/cpu/finish_rows.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"

#ifndef WS_WINOGRAD_SHARED
#define WS_WINOGRAD_SHARED
namespace ws::cpu {
namespace {

constexpr int kOutputs = 4, kPoints = 6, kPlanes = kPoints * kPoints;
constexpr int kPlanePadding = 16;  // Keeps the 36 planes out of each other's cache sets.

// [plane][tile][channel] floats.
struct Planes {
  float* data;
  int64_t plane_stride;
  int tile_stride;
};

// A tile's pixels are a dilation apart, so that many tiles lie within each other.
int tile_count(int outputs, int dilation) {
  const int span = kOutputs * dilation;
  return outputs / span * dilation + std::min(dilation, outputs % span);
}

MapSize tile_grid(const ConvProblem& problem) {
  const MapSize& out = problem.out;
  return {out.batch, tile_count(out.height, problem.window.y.dilation),
          tile_count(out.width, problem.window.x.dilation), 0};
}

Pixel first_output(const Pixel& tile, const Window& window) {
  const auto along = [](int index, int dilation) {
    return dilation == 1 ? index * kOutputs : index / dilation * kOutputs * dilation + index % dilation;
  };
  return {tile.image, along(tile.y, window.y.dilation), along(tile.x, window.x.dilation)};
}

}  // namespace
}  // namespace ws::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

HWY_INLINE void spread_weights(const Floats (&g)[3], Floats (&u)[kPoints]) {
  const Floats even = hn::Add(g[0], g[2]), wide = hn::MulAdd(g[2], splat(4), g[0]), odd = hn::Add(g[1], g[1]);
  u[0] = hn::Mul(g[0], splat(1.0f / 4));
  u[1] = hn::Mul(hn::Add(even, g[1]), splat(-1.0f / 6));
  u[2] = hn::Mul(hn::Sub(even, g[1]), splat(-1.0f / 6));
  u[3] = hn::Mul(hn::Add(wide, odd), splat(1.0f / 24));
  u[4] = hn::Mul(hn::Sub(wide, odd), splat(1.0f / 24));
  u[5] = g[2];
}

HWY_INLINE void spread_inputs(const Floats (&d)[kPoints], Floats (&v)[kPoints]) {
  const Floats even_one = hn::NegMulAdd(splat(4), d[2], d[4]), odd_one = hn::NegMulAdd(splat(4), d[1], d[3]);
  const Floats even_two = hn::Sub(d[4], d[2]), odd_two = hn::Sub(d[3], d[1]);
  v[0] = hn::MulAdd(splat(4), hn::Sub(d[0], d[2]), even_two);
  v[1] = hn::Add(even_one, odd_one);
  v[2] = hn::Sub(even_one, odd_one);
  v[3] = hn::MulAdd(splat(2), odd_two, even_two);
  v[4] = hn::NegMulAdd(splat(2), odd_two, even_two);
  v[5] = hn::NegMulAdd(splat(4), odd_two, hn::Sub(d[5], d[3]));
}

HWY_INLINE void collect_outputs(const Floats (&m)[kPoints], Floats (&y)[kOutputs]) {
  const Floats even_one = hn::Add(m[1], m[2]), odd_one = hn::Sub(m[1], m[2]);
  const Floats even_two = hn::Add(m[3], m[4]), odd_two = hn::Sub(m[3], m[4]);
  y[0] = hn::Add(hn::Add(m[0], even_one), even_two);
  y[1] = hn::MulAdd(splat(2), odd_two, odd_one);
  y[2] = hn::MulAdd(splat(4), even_two, even_one);
  y[3] = hn::MulAdd(splat(8), odd_two, hn::Add(odd_one, m[5]));
}

// Applies a 1-D transform down the columns of read(y, x) and then along the rows, giving write(y, x, value).
template <int kIn, int kOut, void (&kTransform)(const Floats (&)[kIn], Floats (&)[kOut]), class Read, class Write>
HWY_INLINE void transform_2d(const Read& read, const Write& write) {
  Floats columns[kIn][kOut], line[kIn], result[kOut];
#pragma GCC unroll 6
  for (int x = 0; x < kIn; ++x) {
#pragma GCC unroll 6
    for (int y = 0; y < kIn; ++y) line[y] = read(y, x);
    kTransform(line, columns[x]);
  }
#pragma GCC unroll 6
  for (int y = 0; y < kOut; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < kIn; ++x) line[x] = columns[x][y];
    kTransform(line, result);
#pragma GCC unroll 6
    for (int x = 0; x < kOut; ++x) write(y, x, result[x]);
  }
}

// [9][count] to [36][count], for whole vectors.
void transform_weights(const float* taps, int64_t count, float* planes) {
  for (int64_t i = 0; i < count; i += kLanes) {
    transform_2d<3, kPoints, spread_weights>(
        [&](int y, int x) HWY_ATTR { return load(taps + (y * 3 + x) * count + i); },
        [&](int y, int x, Floats value) HWY_ATTR { store(value, planes + (y * kPoints + x) * count + i); });
  }
}

template <class T>
void transform_input_tile(const ConvProblem& problem, const Pixel& corner, float* target, int64_t plane_stride) {
  const MapSize in = problem.in;
  const int top = problem.window.y.origin(corner.y), left = problem.window.x.origin(corner.x);
  const int down = problem.window.y.dilation, across = problem.window.x.dilation;
  const int64_t line = element_offset(in, 0, down, 0), step = element_offset(in, 0, 0, across);
  const T* input = static_cast<const T*>(problem.input) + element_offset(in, corner.image, top, left);
  const bool interior =
      top >= 0 && left >= 0 && top + (kPoints - 1) * down < in.height && left + (kPoints - 1) * across < in.width;
  for (int channel = 0; channel < in.channels; channel += kLanes) {
    const int count = in.channels - channel;
    const auto at = [&](int y, int x) { return input + (y * line + x * step + channel); };
    const auto write = [&](int y, int x, Floats value)
                           HWY_ATTR { store(value, target + (y * kPoints + x) * plane_stride + channel); };
    if (interior && count >= kLanes) {
      transform_2d<kPoints, kPoints, spread_inputs>([&](int y, int x) HWY_ATTR { return load(at(y, x)); }, write);
    } else {
      const auto read = [&](int y, int x) HWY_ATTR {
        return inside(top + y * down, in.height) && inside(left + x * across, in.width) ? load(at(y, x), count)
                                                                                        : zeros();
      };
      transform_2d<kPoints, kPoints, spread_inputs>(read, write);
    }
  }
}

void transform_inputs(const ConvProblem& problem, int first_tile, int tiles, const Planes& planes) {
  const MapSize grid = tile_grid(problem);
  with_float_type(problem.product.dtype, [&]<class T>(T) {
    Pixel tile = pixel_at(first_tile, grid);
    for (int i = 0; i < tiles; ++i, advance(tile, grid)) {
      transform_input_tile<T>(problem, first_output(tile, problem.window),
                              planes.data + int64_t{i} * planes.tile_stride, planes.plane_stride);
    }
  });
}

struct TileTarget {
  float* data;
  int64_t line_step, pixel_step;
  float floor;
};

void collect_tile(const float* source, int64_t plane_stride, const float* bias, int columns, const TileTarget target) {
  for (int column = 0; column < columns; column += kLanes) {
    const FirstLanes lanes(columns - column);
    const Floats shift = bias ? lanes.read(bias + column) : zeros();
    transform_2d<kPoints, kOutputs, collect_outputs>(
        [&](int y, int x) HWY_ATTR { return load(source + (y * kPoints + x) * plane_stride + column); },
        [&](int y, int x, Floats value) HWY_ATTR {
          lanes.write(at_least(hn::Add(value, shift), target.floor),
                      target.data + y * target.line_step + x * target.pixel_step + column);
        });
  }
}

void transform_outputs(const ConvProblem& problem, int first_tile, int tiles, const Planes& planes, int first_column,
                       int columns) {
  const MapSize grid = tile_grid(problem), out = problem.out;
  const int down = problem.window.y.dilation, across = problem.window.x.dilation, stride = round_up(columns, kLanes);
  const Finisher finisher(problem.product.dtype, problem.product.epilogue);
  const float* bias = finisher.bias ? finisher.bias + first_column : nullptr;
  const int64_t row_stride = finisher.epilogue.row_stride, line_rows = int64_t{down} * out.width;
  HWY_ALIGN float sums[kOutputs * kOutputs * kMaxPanelWidth];
  Pixel tile = pixel_at(first_tile, grid);
  for (int64_t i = 0; i < tiles; ++i, advance(tile, grid)) {
    const Pixel corner = first_output(tile, problem.window);
    const int64_t row = (int64_t{corner.image} * out.height + corner.y) * out.width + corner.x;
    const bool in_place = finisher.plain && corner.y + (kOutputs - 1) * down < out.height &&
                          corner.x + (kOutputs - 1) * across < out.width;
    collect_tile(planes.data + i * planes.tile_stride, planes.plane_stride, bias, columns,
                 in_place ? TileTarget{finisher.place(row, first_column), line_rows * row_stride, across * row_stride,
                                       finisher.floor}
                          : TileTarget{sums, kOutputs * stride, stride, kNoFloor});
    if (in_place) continue;
    const int pixels = std::min(kOutputs, ceil_div(out.width - corner.x, across));
    for (int y = 0; y < kOutputs && corner.y + y * down < out.height; ++y) {
      finisher({sums + y * kOutputs * stride, stride, row + y * line_rows, pixels, first_column, columns, across});
    }
  }
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(transform_weights);
HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_outputs);

// Narrow layers keep everything in L2. Wide ones stream their weights, and need more tiles to pay for each pass.
int max_block_tiles(int channels) { return channels <= 64 ? 18 : 48; }

Planes planes_for(float* data, int channels, int width) {
  const int tile_stride = round_up(width, 16);
  return {data, int64_t{max_block_tiles(channels)} * tile_stride + kPlanePadding, tile_stride};
}

size_t worker_floats(int channels) {
  return kPlanes * (planes_for(nullptr, channels, channels).plane_stride +
                    planes_for(nullptr, channels, kMaxPanelWidth).plane_stride);
}

}  // namespace

bool winograd_suits(const Window& window, const Weights& weights) {
  constexpr int kMaxDilation = 6;  // Beyond it tiles are mostly empty, and the direct product skips many taps.
  const auto fits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation <= kMaxDilation;
  };
  return fits(window.y) && fits(window.x) && weights.groups == 1 && weights.channels >= 16 && weights.columns >= 16;
}

bool winograd_wins(const ConvProblem& problem) {
  // In units of one row times one weight plane. Fetching a plane from memory costs about as much as 20 rows.
  constexpr int64_t kFetchRows = 20;
  const int64_t tiles = round_up(pixel_count(tile_grid(problem)), kRowGroup);
  const int direct_speed = problem.product.dtype == DType::bf16 && panel_format().has_bf16_pairs ? 2 : 1;
  return kPlanes * std::max(tiles, kFetchRows) * direct_speed < 8 * int64_t{problem.product.rows};
}

// The layout is [panel][plane][channel][columns of the panel], in the order that a task reads it.
Buffer pack_winograd(const Device& device, const Weights& weights) {
  const PanelFormat format = panel_format();
  const int64_t column_floats = int64_t{kPlanes} * weights.channels,
                tap_floats = int64_t{weights.depth()} * format.width;
  Buffer packed(device, column_floats * round_up(weights.columns, format.lanes) * sizeof(float));
  std::vector<float> taps(tap_floats * device.workers);
  parallel_for(device.workers, ceil_div(weights.columns, format.width), [&](int64_t panel, int worker) {
    const int first = static_cast<int>(panel) * format.width, columns = std::min(format.width, weights.columns - first);
    const int stride = round_up(columns, format.lanes);
    float* gathered = taps.data() + worker * tap_floats;
    gather_panel(weights, first, columns, stride, gathered);
    HWY_DYNAMIC_DISPATCH(transform_weights)
    (gathered, int64_t{weights.channels} * stride, packed.as<float>() + first * column_floats);
  });
  return packed;
}

size_t winograd_scratch_bytes(const Device& device, int channels) {
  return device.workers * worker_floats(channels) * sizeof(float);
}

void winograd_conv(const Queue& queue, const ConvProblem& problem, const float* weights) {
  const PanelFormat format = panel_format();
  const int channels = problem.in.channels, all_tiles = static_cast<int>(pixel_count(tile_grid(problem)));
  const int panels = ceil_div(problem.out.channels, format.width), threads = queue.device.workers;
  const Partition parts = partition(threads, all_tiles, max_block_tiles(channels), panels, panels);
  parallel_for(threads, int64_t{parts.row_blocks} * parts.panel_blocks, [&](int64_t task, int worker) {
    const int first_tile = static_cast<int>(task % parts.row_blocks) * parts.block_rows;
    const int tiles = std::min(parts.block_rows, all_tiles - first_tile);
    const int first_panel = static_cast<int>(task / parts.row_blocks) * parts.block_panels;
    float* scratch = reinterpret_cast<float*>(queue.scratch.data()) + worker * worker_floats(channels);
    const Planes inputs = planes_for(scratch, channels, channels);
    const Planes sums = planes_for(scratch + kPlanes * inputs.plane_stride, channels, kMaxPanelWidth);
    HWY_DYNAMIC_DISPATCH(transform_inputs)(problem, first_tile, tiles, inputs);
    for (int panel = first_panel; panel < std::min(panels, first_panel + parts.block_panels); ++panel) {
      const int first_column = panel * format.width;
      const int columns = std::min(format.width, problem.out.channels - first_column);
      const int64_t plane_floats = int64_t{channels} * round_up(columns, format.lanes);
      const float* plane_weights = weights + int64_t{first_column} * kPlanes * channels;
      for (int plane = 0; plane < kPlanes; ++plane, plane_weights += plane_floats) {
        multiply_panel({.left = {inputs.data + plane * inputs.plane_stride, inputs.tile_stride},
                        .rows = tiles,
                        .panel = plane_weights,
                        .columns = columns,
                        .words = channels,
                        .next_panel = plane_weights + plane_floats,
                        .sums = sums.data + plane * sums.plane_stride,
                        .sums_stride = sums.tile_stride});
      }
      HWY_DYNAMIC_DISPATCH(transform_outputs)(problem, first_tile, tiles, sums, first_column, columns);
    }
  });
}

}  // namespace ws::cpu
#endif
