#include <bit>

#include "kernels/roi/bin_blocks.cuh"

namespace ws::cuda {
namespace {

constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kAtomicChannels = 4;  // A thread's share, over which the cost of the geometry is spread.
constexpr int kTileSide = 8;

// The channels first, first + stride, ... of a class, as far as it has them.
struct ChannelComb {
  int first, stride;
};

// Calls add(y, x, channel, value) for each term that a bin gives to its plane's gradient, in a fixed order. Max pooling
// finds its maxima again, which saves the forward pass from writing an index beside every result.
template <int kCount, class T, class Add>
__device__ __forceinline__ void spread_bin(const RoiProblem& problem, const RoiBin& bin, const T* incoming,
                                           ChannelComb comb, const Add& add) {
  const int channels = problem.class_channels();
  const Rectangle pixels = bin.pixels();
  if (is_max_pool(problem.params.op)) {
    for (int i = 0, c = comb.first; i < kCount && c < channels; ++i, c += comb.stride) {
      const T* plane = static_cast<const T*>(problem.planes) + bin.start + c;
      float best = -FLT_MAX;
      int best_y = -1, best_x = 0;
      for (int y = pixels.top; y < pixels.bottom; ++y) {
#pragma unroll 4
        for (int x = pixels.left; x < pixels.right; ++x) {
          const float value = widen(plane[pixel_start(problem.map, y, x)]);
          if (value > best) best = value, best_y = y, best_x = x;
        }
      }
      if (best_y >= 0) add(best_y, best_x, c, widen(incoming[c]));
    }
    return;
  }
  Values<kCount> values;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int c = comb.first + i * comb.stride;
    values.at[i] = c < channels ? widen(incoming[c]) * bin.mean_factor() : 0.0f;
  }
  const auto add_weighted = [&](int y, int x, float weight) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int c = comb.first + i * comb.stride;
      if (c < channels) add(y, x, c, values.at[i] * weight);
    }
  };
  if (reads_whole_pixels(problem.params.op)) {
    for (int y = pixels.top; y < pixels.bottom; ++y) {
      for (int x = pixels.left; x < pixels.right; ++x) add_weighted(y, x, 1.0f);
    }
    return;
  }
  for_each_sample(problem, bin, [&](const RoiSample& sample) {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner)
      add_weighted(sample.row(corner), sample.column(corner), sample.weight(corner));
  });
}

// A thread's channels lie far apart, so that each atomic instruction of a warp covers neighbouring addresses.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks)
    spread_bins(const RoiProblem problem, const BinBlocks blocks, const T* incoming, float* gradient) {
  for_each_piece(problem, blocks, nullptr, [&](const RoiBin& bin, int64_t start, int piece) {
    spread_bin<kAtomicChannels>(problem, bin, incoming + start, {piece, blocks.pieces},
                                [&](int y, int x, int c, float value) {
                                  atomicAdd(gradient + bin.start + pixel_start(problem.map, y, x) + c, value);
                                });
  });
}

__device__ __forceinline__ Rectangle nowhere() { return {INT32_MAX, 0, INT32_MAX, 0}; }

__device__ __forceinline__ Rectangle united(const Rectangle& a, const Rectangle& b) {
  return {lesser(a.top, b.top), greater(a.bottom, b.bottom), lesser(a.left, b.left), greater(a.right, b.right)};
}

__device__ __forceinline__ bool overlap(const Rectangle& a, const Rectangle& b) {
  return a.top < b.bottom && b.top < a.bottom && a.left < b.right && b.left < a.right;
}

// Holds every pixel that the bin touches.
__device__ __forceinline__ Rectangle footprint(const RoiProblem& problem, const RoiBin& bin) {
  if (bin.empty()) return nowhere();
  if (reads_whole_pixels(problem.params.op)) return bin.pixels();
  constexpr float kReach = 1.25f;  // A sample's pixel, and room for the rounding of a rotation.
  const int height = problem.map.height, width = problem.map.width;
  Rectangle result = nowhere();
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const float y = bin.y.position(corner / 2 * (bin.y.count - 1)), x = bin.x.position(corner % 2 * (bin.x.count - 1));
    const Point at = is_rotated(problem.params.op) ? bin.rotation.to_map(y, x) : Point{y, x};
    result = united(result, {clamped_index(at.y + 1 - kReach, height - 1), clamped_index(at.y + kReach, height - 1) + 1,
                             clamped_index(at.x + 1 - kReach, width - 1), clamped_index(at.x + kReach, width - 1) + 1});
  }
  return result;
}

// A warp owns a RoI, and a lane every 32nd of its bins.
__global__ void __launch_bounds__(kBlockThreads) find_footprints(const RoiProblem problem, Rectangle* footprints) {
  const int64_t roi = thread_in_grid() / kWarpSize;
  if (roi >= problem.roi_count) return;
  const RoiFrame frame = roi_frame(problem, roi);
  const int width = problem.params.width;
  Rectangle all = nowhere();
  for (int index = lane_in_warp(); index < problem.bins(); index += kWarpSize) {
    for (int class_index = 0; class_index < problem.classes; ++class_index) {
      all = united(all, footprint(problem, roi_bin(problem, frame, roi, index / width, index % width, class_index)));
    }
  }
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    all =
        united(all, {__shfl_xor_sync(kAllLanes, all.top, distance), __shfl_xor_sync(kAllLanes, all.bottom, distance),
                     __shfl_xor_sync(kAllLanes, all.left, distance), __shfl_xor_sync(kAllLanes, all.right, distance)});
  }
  if (lane_in_warp() == 0) footprints[roi] = all;
}

// The lanes test 32 indices at a time; then the whole warp visits those that passed, in order.
template <class Test, class Visit>
__device__ __forceinline__ void for_each_passing(int count, const Test& test, const Visit& visit) {
  for (int first = 0; first < count; first += kWarpSize) {
    const int index = first + lane_in_warp();
    unsigned passed = __ballot_sync(kAllLanes, index < count && test(index));
    if (passed == 0) continue;
    __syncwarp();  // The visits may read what the tests wrote to shared memory,
    for (; passed != 0; passed &= passed - 1) visit(first + __ffs(passed) - 1);
    __syncwarp();  // which the next tests overwrite.
  }
}

struct TileGrid {
  int down, across, class_chunks;
};

struct TileMemory {
  RoiBin bins[kWarpSize];
  float sums[kTileSide * kTileSide][kWarpSize];
};

// The repeatable form. A block is one warp, and owns 32 channels of a tile of one plane; a lane owns a channel. It adds
// the bins that touch the tile in order, in shared memory, so no sum is shared.
template <class T>
__global__ void __launch_bounds__(kWarpSize)
    sum_tiles(const RoiProblem problem, const TileGrid grid, const Rectangle* footprints, const T* incoming,
              float* gradient) {
  TileMemory& memory = *reinterpret_cast<TileMemory*>(shared_memory());
  const MapSize& map = problem.map;
  const int lane = lane_in_warp(), chunks = grid.class_chunks * problem.classes;
  const int chunk = block_in_grid() % chunks, place = block_in_grid() / chunks, plane = place / grid.across / grid.down;
  const int class_index = chunk / grid.class_chunks, channel = chunk % grid.class_chunks * kWarpSize + lane;
  const int class_start = class_index * problem.class_channels(), image = plane / problem.groups.count();
  const int top = place / grid.across % grid.down * kTileSide, left = place % grid.across * kTileSide;
  const Rectangle tile{top, lesser(top + kTileSide, map.height), left, lesser(left + kTileSide, map.width)};
  const Rectangle bins = bins_of_cell(problem.params, problem.groups, plane % problem.groups.count());
  const auto sum_at = [&](int y, int x) -> float& { return memory.sums[(y - top) * kTileSide + x - left][lane]; };
  const auto add = [&](int y, int x, int, float value) {
    if (y >= top && y < tile.bottom && x >= left && x < tile.right) sum_at(y, x) += value;
  };
  for (auto& sums : memory.sums) sums[lane] = 0;

  const auto roi_touches = [&](int roi) { return overlap(footprints[roi], tile) && image_of(problem, roi) == image; };
  for_each_passing(problem.roi_count, roi_touches, [&](int roi) {
    const RoiFrame frame = roi_frame(problem, roi);
    const auto bin_touches = [&](int i) {
      const RoiBin bin =
          roi_bin(problem, frame, roi, bins.top + i / bins.width(), bins.left + i % bins.width(), class_index);
      memory.bins[lane] = bin;
      return overlap(footprint(problem, bin), tile);
    };
    for_each_passing(bins.area(), bin_touches, [&](int i) {
      const int64_t index = (bins.top + i / bins.width()) * problem.params.width + bins.left + i % bins.width();
      const RoiBin bin = memory.bins[i % kWarpSize];
      spread_bin<1>(problem, bin, incoming + roi * problem.roi_elements() + index * map.channels + class_start,
                    {channel, 0}, add);
    });
  });

  if (channel >= problem.class_channels()) return;
  float* target = gradient + plane * problem.plane_elements() + class_start + channel;
  for (int y = top; y < tile.bottom; ++y) {
    for (int x = left; x < tile.right; ++x) target[pixel_start(map, y, x)] = sum_at(y, x);
  }
}

// A team of lanes, a power of two up to a warp, owns one class of one part, and a lane kWidth channels at a time.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, 1)
    sum_offsets(const RoiProblem problem, int team, const T* incoming, float* gradient) {
  const int64_t item = thread_in_grid() / team, cell = item / problem.classes, roi = cell / problem.parts.count();
  const int class_index = static_cast<int>(item % problem.classes),
            part = static_cast<int>(cell % problem.parts.count());
  const int member = thread_in_block() % team;
  const auto bin_slopes = [&](const RoiBin& bin, int64_t start) {
    Point sum{};
    for (int c = member * kWidth; c < problem.class_channels(); c += team * kWidth) {
      const auto factors = load<kWidth>(incoming + roi * problem.roi_elements() + start + c);
      const T* plane = static_cast<const T*>(problem.planes) + bin.start + c;
      for_each_sample(problem, bin, [&](const RoiSample& sample) {
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          const auto values = load<kWidth>(plane + corner_start(problem.map, sample, corner));
          float product = 0;
#pragma unroll
          for (int i = 0; i < kWidth; ++i) product += factors.at[i] * values.at[i];
          sum.y += sample.slopes(corner).y * product;
          sum.x += sample.slopes(corner).x * product;
        }
      });
    }
    return sum;
  };
  const bool active = roi < problem.roi_count;
  Point slopes = active ? part_slopes(problem, roi_frame(problem, roi), roi, part, class_index, bin_slopes) : Point{};
  for (int distance = team / 2; distance > 0; distance /= 2) {
    slopes.y += __shfl_xor_sync(kAllLanes, slopes.y, distance);
    slopes.x += __shfl_xor_sync(kAllLanes, slopes.x, distance);
  }
  if (!active || member != 0) return;
  const OffsetSlots slots = offset_slots(problem, roi, part, class_index);
  gradient[slots.y] = slopes.y;
  gradient[slots.x] = slopes.x;
}

}  // namespace

void roi_plane_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    const T* incoming = static_cast<const T*>(result_gradient);
    if (!problem.params.deterministic) {
      zero(queue, gradient, sizeof(float) * problem.plane_count() * problem.plane_elements());
      const BinBlocks blocks(problem, problem.class_channels() < 2 * kWarpSize ? 1 : kAtomicChannels);
      return launch(queue, blocks.shape(), spread_bins<T>, problem, blocks, incoming, gradient);
    }
    static_assert(sizeof(Rectangle) == kScratchBytesPerRoi);
    auto* footprints = reinterpret_cast<Rectangle*>(queue.scratch.data());
    launch(queue, warp_per_item(problem.roi_count), find_footprints, problem, footprints);
    const TileGrid grid{ceil_div(problem.map.height, kTileSide), ceil_div(problem.map.width, kTileSide),
                        ceil_div(problem.class_channels(), kWarpSize)};
    const int64_t blocks = problem.plane_count() * grid.down * grid.across * grid.class_chunks * problem.classes;
    launch(queue, {blocks, kWarpSize, sizeof(TileMemory)}, sum_tiles<T>, problem, grid, footprints, incoming, gradient);
  });
}

void roi_offset_gradient(const Queue& queue, const RoiProblem& problem, const void* result_gradient, float* gradient) {
  const int64_t items = int64_t{problem.roi_count} * problem.parts.count() * problem.classes;
  with_widest_access(problem.dtype, problem.class_channels(), {problem.planes, result_gradient},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       const auto team = static_cast<int>(
                           std::bit_ceil<unsigned>(lesser(problem.class_channels() / kWidth, +kWarpSize)));
                       launch(queue, thread_per_item(items * team), sum_offsets<T, kWidth>, problem, team,
                              static_cast<const T*>(result_gradient), gradient);
                     });
}

}  // namespace ws::cuda
