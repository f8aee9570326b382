// A thread takes a list, picks the few boxes that score well enough, and gives those to the plain NMS.
#include "kernels/class_nms/class_nms.h"
#include "kernels/core/carver.h"
#include "kernels/cpu/parallel.h"
#include "kernels/top_k/rank_key.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/class_nms/class_nms_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Writes the rank key and the index of each score that takes part, and returns their number.
int admit_scores(const float* scores, int size, const NmsLimits& limits, uint64_t* keys) {
  int count = 0;
  for (int first = 0; first < size; first += kLanes) {
    if (first + kLanes <= size && hn::AllTrue(Tag(), hn::Le(load(scores + first), splat(limits.score_threshold))))
      continue;
    for (int index = first; index < std::min(first + kLanes, size); ++index) {
      if (limits.admits(scores[index])) keys[count++] = uint64_t{rank_key(scores[index])} << 32 | index;
    }
  }
  return count;
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(admit_scores);

namespace {

struct Workspace {
  uint64_t* keys;
  float *boxes, *scores;
  std::span<std::byte> for_nms;
};

Workspace lay_out(Carver& carver, const ClassNmsProblem& problem) {
  const size_t nms_bytes = nms_scratch_bytes(problem.form, problem.candidates);
  return {carver.take<uint64_t>(problem.size),
          carver.take<float>(int64_t{problem.candidates} * coordinates_of(problem.form)),
          carver.take<float>(problem.candidates),
          {carver.take<std::byte>(static_cast<int64_t>(nms_bytes)), nms_bytes}};
}

size_t worker_bytes(const ClassNmsProblem& problem) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, problem); });
}

void suppress_list(const Device& device, const ClassNmsProblem& problem, int64_t list, const Workspace& work) {
  const NmsLimits limits = problem.limits();
  const float *scores = problem.scores + list * problem.size, *boxes = problem.boxes_of(list);
  int size = HWY_DYNAMIC_DISPATCH(admit_scores)(scores, problem.size, limits, work.keys);
  if (size > problem.candidates) {  // Sorted, so that equal scores are still in the order of their indices.
    std::nth_element(work.keys, work.keys + problem.candidates, work.keys + size);
    size = problem.candidates;
    std::sort(work.keys, work.keys + size);
  }
  const auto index_of = [&](int64_t candidate) -> int64_t { return static_cast<uint32_t>(work.keys[candidate]); };
  const int64_t coordinates = coordinates_of(problem.form);
  for (int i = 0; i < size; ++i) {
    work.scores[i] = scores[index_of(i)];
    std::copy_n(boxes + index_of(i) * coordinates, coordinates, work.boxes + i * coordinates);
  }
  int64_t *kept = problem.kept + list * problem.capacity, count = 0;
  nms({.device = device, .scratch = work.for_nms}, NmsProblem{.form = problem.form,
                                                              .iou_threshold = limits.iou_threshold,
                                                              .boxes = {work.boxes, DType::f32},
                                                              .scores = {work.scores, DType::f32},
                                                              .kept = kept,
                                                              .count = &count,
                                                              .size = size,
                                                              .capacity = std::min(size, problem.most_kept())});
  std::transform(kept, kept + count, kept, index_of);
  std::fill(kept + count, kept + problem.capacity, -1);
}

}  // namespace

size_t class_nms_scratch_bytes(const Device& device, const ClassNmsProblem& problem) {
  return device.workers * worker_bytes(problem);
}

void class_nms(const Queue& queue, const ClassNmsProblem& problem) {
  const size_t bytes = worker_bytes(problem);
  const Device for_list = problem.lists == 1 ? queue.device : Device();
  parallel_for(queue.device.workers, problem.lists, [&](int64_t list, int worker) {
    Carver carver(queue.scratch.subspan(worker * bytes));
    suppress_list(for_list, problem, list, lay_out(carver, problem));
  });
}

}  // namespace ws::cpu
#endif
