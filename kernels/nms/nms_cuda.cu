// Shapes are sorted, and then settled a batch at a time by two kernels. The first compares the batch with itself and
// with the shapes kept so far; the second resolves the batch in order. So the only table of pairs is one batch's, and
// a suppressed shape is never compared with a later batch.
#include "kernels/core/carver.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/ptx.cuh"
#include "kernels/device/sort.h"
#include "kernels/device/warp.cuh"
#include "kernels/nms/geometry.h"
#include "kernels/top_k/rank_key.h"

namespace ws::cuda {
namespace {

constexpr int kTiles = 32;  // Of a batch; a tile is a warp's worth of shapes.
constexpr int kBatch = kTiles * kWarpSize;
constexpr int kCompareThreads = 128;

struct alignas(16) Entry {
  Bounds bounds;
  int index;
  int64_t class_id;
};

// Shapes below the score threshold sort last, so a batch that starts with one has nothing to do.
enum class Status : uint8_t { open, suppressed, below_threshold };

// The arrays of shapes are in order of rank.
struct Workspace {
  Entry* entries;
  Polygon* polygons;
  Status* status;
  int* kept_ranks;
  uint32_t* rivals;  // [tile][shape of the batch]: the better shapes of that tile which overlap it.
  SortBuffers sort;
};

Workspace lay_out(Carver& carver, BoxForm form, int64_t boxes) {
  const size_t sort_bytes = sort_scratch_bytes(boxes);
  return {carver.take<Entry>(boxes),
          carver.take<Polygon>(is_upright(form) ? 0 : boxes),
          carver.take<Status>(boxes),
          carver.take<int>(boxes),
          carver.take<uint32_t>(int64_t{kTiles} * kBatch),
          {{carver.take<uint64_t>(boxes), carver.take<uint64_t>(boxes)},
           {carver.take<std::byte>(static_cast<int64_t>(sort_bytes)), sort_bytes}}};
}

// A thread owns one shape and one result.
__global__ void start(const NmsProblem problem, uint64_t* keys) {
  const int64_t at = thread_in_grid();
  if (at == 0) *problem.count = 0;
  if (at < problem.capacity) problem.kept[at] = -1;
  if (at < problem.size) keys[at] = uint64_t{rank_key(problem.scores[at])} << 32 | at;
}

// A thread owns one rank.
__global__ void make_entries(const NmsProblem problem, const Workspace work, const uint64_t* keys) {
  const int64_t rank = thread_in_grid();
  if (rank >= problem.size) return;
  const auto index = static_cast<int>(keys[rank] & UINT32_MAX);
  const bool admitted = problem.admits(problem.scores[index]);
  const Outline outline = admitted ? outline_at(problem.form, problem.boxes, index) : Outline{};
  work.entries[rank] = {outline.bounds, index, problem.classes ? problem.classes[index] : 0};
  if (!is_upright(problem.form)) work.polygons[rank] = outline.polygon;
  work.status[rank] = admitted ? Status::open : Status::below_threshold;
}

__device__ bool finished(const NmsProblem& problem, const Workspace& work, int first) {
  return *problem.count == problem.capacity || work.status[first] == Status::below_threshold;
}

// A warp's shared memory.
struct RivalTile {
  Entry entries[kWarpSize];
  int ranks[kWarpSize];
  uint32_t confirmed[kWarpSize];
  uint16_t pairs[kWarpSize * kWarpSize];
};

// Of each lane's `suspects`, those whose polygons overlap too. Few pairs get this far and they are spread unevenly,
// so the warp lists them and shares them out.
__device__ uint32_t confirm(const NmsProblem& problem, const Workspace& work, RivalTile& tile, int first_rank,
                            uint32_t suspects) {
  const int lane = lane_in_warp(), end = warp_running_sum(__popc(suspects));
  const int pairs = __shfl_sync(kAllLanes, end, kWarpSize - 1);
  if (pairs == 0) return 0;
  for (int at = end; suspects != 0; suspects &= suspects - 1) {
    tile.pairs[--at] = static_cast<uint16_t>(lane * kWarpSize + __ffs(suspects) - 1);
  }
  tile.confirmed[lane] = 0;
  __syncwarp();
  for (int at = lane; at < pairs; at += kWarpSize) {
    const int owner = tile.pairs[at] / kWarpSize, rival = tile.pairs[at] % kWarpSize;
    const Polygon better = work.polygons[tile.ranks[rival]], worse = work.polygons[first_rank + owner];
    if (polygon_iou(better, tile.entries[rival].bounds.area, worse, work.entries[first_rank + owner].bounds.area) >
        problem.iou_threshold) {
      atomicAdd(&tile.confirmed[owner], 1u << rival);
    }
  }
  __syncwarp();
  return tile.confirmed[lane];
}

// Each lane brings one rival's rank, or -1, and learns which of the `eligible` rivals overlap its own shape.
template <bool kPolygons>
__device__ uint32_t overlapping_rivals(const NmsProblem& problem, const Workspace& work, int first_rank,
                                       const Entry& own, int rival_rank, uint32_t eligible) {
  RivalTile& tile = reinterpret_cast<RivalTile*>(shared_memory())[thread_in_block() / kWarpSize];
  __syncwarp();
  tile.entries[lane_in_warp()] = rival_rank < 0 ? Entry{} : work.entries[rival_rank];
  tile.ranks[lane_in_warp()] = rival_rank;
  __syncwarp();
  uint32_t found = 0;
#pragma unroll 4
  for (int i = 0; i < kWarpSize; ++i) {
    const Entry rival = tile.entries[i];
    if (rival.class_id == own.class_id && bounds_iou(rival.bounds, own.bounds) > problem.iou_threshold)
      found |= 1u << i;
  }
  if constexpr (kPolygons) return confirm(problem, work, tile, first_rank, found & eligible);
  return found & eligible;
}

// A warp owns one tile of the batch, and either one tile of rivals within the batch or every `kept_parts`th tile of
// the kept shapes. A lane owns one shape.
template <bool kPolygons>
__global__ void __launch_bounds__(kCompareThreads)
    compare_batch(const NmsProblem problem, const Workspace work, int first, int tiles, int kept_parts) {
  const int warp = static_cast<int>(thread_in_grid() / kWarpSize), lane = lane_in_warp();
  const int tile = warp % tiles, part = warp / tiles;
  if (part >= tiles + kept_parts || (part > tile && part < tiles) || finished(problem, work, first)) return;
  const int first_rank = first + tile * kWarpSize, rank = first_rank + lane;
  const Entry own = rank < problem.size ? work.entries[rank] : Entry{};
  if (part < tiles) {
    const int rival = first + part * kWarpSize + lane;
    work.rivals[part * kBatch + rank - first] = overlapping_rivals<kPolygons>(
        problem, work, first_rank, own, rival < problem.size ? rival : -1, part < tile ? kAllLanes : lanes_below());
    return;
  }
  const auto kept = static_cast<int>(*problem.count);
  bool suppressed = false;
  for (int from = (part - tiles) * kWarpSize; from < kept; from += kept_parts * kWarpSize) {
    const int rival = from + lane < kept ? work.kept_ranks[from + lane] : -1;
    suppressed |= overlapping_rivals<kPolygons>(problem, work, first_rank, own, rival, suppressed ? 0 : kAllLanes) != 0;
  }
  if (suppressed) work.status[rank] = Status::suppressed;
}

// One block; a thread owns one shape, and has all its rivals in registers before the serial part starts.
__global__ void __launch_bounds__(kBatch) resolve_batch(const NmsProblem problem, const Workspace work, int first) {
  if (finished(problem, work, first)) return;
  auto* kept_of_tile = reinterpret_cast<uint32_t*>(shared_memory());
  const int own_tile = thread_in_block() / kWarpSize, tiles = static_cast<int>(blockDim.x) / kWarpSize;
  const int rank = first + thread_in_block();
  uint32_t rivals[kTiles];
#pragma unroll
  for (int tile = 0; tile < kTiles; ++tile) {
    rivals[tile] = tile <= own_tile ? work.rivals[tile * kBatch + thread_in_block()] : 0;
  }
  bool alive = rank < problem.size && work.status[rank] == Status::open;
  auto place = static_cast<int>(*problem.count);
#pragma unroll
  for (int tile = 0; tile < kTiles; ++tile) {
    if (tile >= tiles) break;
    if (tile == own_tile) {
      // Each round settles at least the next lane, and most tiles need two or three.
      uint32_t kept = __ballot_sync(kAllLanes, alive), before = 0;
      while (kept != before) {
        before = kept;
        kept = __ballot_sync(kAllLanes, alive && (rivals[tile] & before) == 0);
      }
      if (lane_in_warp() == 0) kept_of_tile[tile] = kept;
    }
    __syncthreads();
    const uint32_t kept = kept_of_tile[tile];
    alive = alive && (rivals[tile] & kept) == 0;
    if (tile <= own_tile) place += __popc(tile < own_tile ? kept : kept & lanes_below());
  }
  if (alive && place < problem.capacity) {
    work.kept_ranks[place] = rank;
    problem.kept[place] = work.entries[rank].index;
  }
  if (threadIdx.x == blockDim.x - 1) *problem.count = lesser(place + (alive ? 1 : 0), problem.capacity);
}

}  // namespace

size_t nms_scratch_bytes(BoxForm form, int64_t boxes) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, form, boxes); });
}

void nms(const Queue& queue, const NmsProblem& problem) {
  Carver carver(queue.scratch);
  const Workspace work = problem.size > 0 ? lay_out(carver, problem.form, problem.size) : Workspace{};
  launch(queue, thread_per_item(std::max({problem.size, problem.capacity, 1})), start, problem, work.sort.keys[0]);
  if (problem.size == 0 || problem.capacity == 0) return;
  launch(queue, thread_per_item(problem.size), make_entries, problem, work,
         sort_keys(queue, work.sort, problem.size, 32, 64));
  constexpr int kWarps = kCompareThreads / kWarpSize;
  for (int first = 0; first < problem.size; first += kBatch) {
    const int tiles = ceil_div(std::min(kBatch, problem.size - first), kWarpSize);
    // Two parts of a whole batch are 64 warps, which fill a multiprocessor.
    const int kept_parts = std::min(ceil_div(std::min(first, problem.capacity), kWarpSize), 2 * queue.device.workers);
    launch(queue, {ceil_div(tiles * (tiles + kept_parts), kWarps), kCompareThreads, kWarps * sizeof(RivalTile)},
           is_upright(problem.form) ? compare_batch<false> : compare_batch<true>, problem, work, first, tiles,
           kept_parts);
    launch(queue, {1, tiles * kWarpSize, kTiles * sizeof(uint32_t)}, resolve_batch, problem, work, first);
  }
}

}  // namespace ws::cuda
