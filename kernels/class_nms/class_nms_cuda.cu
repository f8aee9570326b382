// One sort ranks all the lists, and then a block settles each. A lone list goes to the plain NMS, which spreads it over
// the whole GPU.
#include "kernels/class_nms/class_nms.h"
#include "kernels/core/carver.h"
#include "kernels/device/ptx.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/nms/geometry.h"
#include "kernels/top_k/top_k.h"

namespace ws::cuda {
namespace {

constexpr int kWarps = kBlockThreads / kWarpSize;

// Each list has `candidates` ranked scores and indices, and room for `capacity` kept shapes.
struct Workspace {
  float* scores;
  int64_t* indices;
  Bounds* kept_bounds;
  Polygon* kept_polygons;
};

Workspace lay_out(Carver& carver, const ClassNmsProblem& problem) {
  const int64_t ranked = int64_t{problem.lists} * problem.candidates, kept = int64_t{problem.lists} * problem.capacity;
  return {carver.take<float>(ranked), carver.take<int64_t>(ranked), carver.take<Bounds>(kept),
          carver.take<Polygon>(is_upright(problem.form) ? 0 : kept)};
}

struct Batch {
  Polygon polygons[kBlockThreads];
  Bounds bounds[kBlockThreads];
  uint32_t alive[2][kWarps];  // Two sets take turns, so that one barrier a round is enough.
};

template <bool kPolygons>
__device__ __forceinline__ bool overlaps(const Bounds* bounds, const Polygon* polygons, int64_t rival,
                                         const Outline& own, float threshold) {
  const Bounds box = bounds[rival];
  if (!(bounds_iou(box, own.bounds) > threshold)) return false;
  return !kPolygons || polygon_iou(polygons[rival], box.area, own.polygon, own.bounds.area) > threshold;
}

// The first thread of the block that is alive, or -1. Every thread calls it.
__device__ __forceinline__ int first_alive(bool alive, uint32_t* votes) {
  const uint32_t own = __ballot_sync(kAllLanes, alive);
  if (lane_in_warp() == 0) votes[thread_in_block() / kWarpSize] = own;
  __syncthreads();
  for (int warp = 0; warp < kWarps; ++warp) {
    if (votes[warp] != 0) return warp * kWarpSize + __ffs(votes[warp]) - 1;
  }
  return -1;
}

// A block owns one list, and takes its shapes a batch at a time, a thread to each. They are first compared with those
// kept so far. Then each round keeps the best that is left, and compares the rest with it.
template <bool kPolygons>
__global__ void __launch_bounds__(kBlockThreads, 1)
    suppress_lists(const ClassNmsProblem problem, const Workspace work) {
  Batch& batch = *reinterpret_cast<Batch*>(shared_memory());
  const int64_t list = block_in_grid(), ranked = list * problem.candidates, results = list * problem.capacity;
  const NmsLimits limits = problem.limits();
  const int most = problem.most_kept(), thread = thread_in_block();
  int count = 0;
  for (int first = 0; first < problem.candidates && count < most && limits.admits(work.scores[ranked + first]);
       first += kBlockThreads) {
    bool alive = first + thread < problem.candidates && limits.admits(work.scores[ranked + first + thread]);
    const int64_t index = alive ? work.indices[ranked + first + thread] : 0;
    const Outline own = outline_at(problem.form, {problem.boxes_of(list), DType::f32}, index);
    __syncthreads();  // The last batch has been read, and what it kept has been written.
    batch.bounds[thread] = own.bounds;
    if constexpr (kPolygons) batch.polygons[thread] = own.polygon;
    for (int i = 0; alive && i < count; ++i) {
      alive = !overlaps<kPolygons>(work.kept_bounds, work.kept_polygons, results + i, own, limits.iou_threshold);
    }
    for (; count < most; ++count) {
      const int best = first_alive(alive, batch.alive[count % 2]);
      if (best < 0) break;
      if (thread == best) {
        problem.kept[results + count] = index;
        work.kept_bounds[results + count] = own.bounds;
        if constexpr (kPolygons) work.kept_polygons[results + count] = own.polygon;
      }
      alive = alive && thread != best &&
              !overlaps<kPolygons>(batch.bounds, batch.polygons, best, own, limits.iou_threshold);
    }
  }
  for (int rank = count + thread; rank < problem.capacity; rank += kBlockThreads) problem.kept[results + rank] = -1;
}

}  // namespace

size_t class_nms_scratch_bytes(const Device& device, const ClassNmsProblem& problem) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, problem); }) +
         std::max(top_k_scratch_bytes(device, problem.lists, problem.size, problem.candidates),
                  nms_scratch_bytes(problem.form, problem.size));
}

void class_nms(const Queue& queue, const ClassNmsProblem& problem) {
  Carver carver(queue.scratch);
  const Workspace work = lay_out(carver, problem);
  Queue rest = queue;
  rest.scratch = queue.scratch.subspan(carver.used_bytes());
  if (problem.lists == 1 && problem.candidates == problem.size && !problem.given_limits) {
    const NmsLimits& limits = problem.fixed_limits;
    return nms(rest, NmsProblem{.form = problem.form,
                                .iou_threshold = limits.iou_threshold,
                                .score_threshold = limits.score_threshold,
                                .filters_scores = !std::isnan(limits.score_threshold),
                                .boxes = {problem.boxes, DType::f32},
                                .scores = {problem.scores, DType::f32},
                                .kept = problem.kept,
                                .count = work.indices,
                                .size = problem.size,
                                .capacity = problem.capacity});
  }
  top_k(rest, TopKProblem{problem.scores, work.scores, work.indices, problem.lists, problem.size, problem.candidates});
  launch(queue, {problem.lists, kBlockThreads, sizeof(Batch)},
         is_upright(problem.form) ? suppress_lists<false> : suppress_lists<true>, problem, work);
}

}  // namespace ws::cuda
