// Each shape, best first, is compared with the kept shapes of its class only. Once those are many, threads compare a
// whole batch with them, which leaves to one thread just the shapes kept within the batch.
#include <bit>

#include "kernels/core/carver.h"
#include "kernels/cpu/parallel.h"
#include "kernels/nms/kept_lists.h"
#include "kernels/nms/runs.h"
#include "kernels/nms/sort_ranks.h"
#include "kernels/top_k/rank_key.h"

namespace ws::cpu {
namespace {

constexpr int kBatch = 512, kTaskShapes = 32;
constexpr int64_t kPairsWorthThreads = 1 << 18;  // About 20 us on a Zen 5 core.

struct Candidate {
  Outline outline;
  int index, list;
  int compared_until;  // A slot of its list.
  bool suppressed;
};

struct Workspace {
  uint64_t* keys[2];
  int *list_of, *class_table;
  Slots* lists;
  Candidate* batch;
  KeptLists kept;
};

int64_t class_table_size(int64_t boxes) { return static_cast<int64_t>(std::bit_ceil(uint64_t{2} * boxes)); }

Workspace lay_out(Carver& carver, BoxForm form, int64_t boxes) {
  const auto column = [&] { return carver.take<float>(boxes + KeptLists::kPadding); };
  return {{carver.take<uint64_t>(boxes), carver.take<uint64_t>(boxes)},
          carver.take<int>(boxes),
          carver.take<int>(class_table_size(boxes)),
          carver.take<Slots>(boxes),
          carver.take<Candidate>(std::min<int64_t>(boxes, kBatch)),
          {column(), column(), column(), column(), column(), is_upright(form) ? nullptr : carver.take<Polygon>(boxes)}};
}

// Rank key and index of the shapes that take part, best first.
std::span<const uint64_t> rank(const NmsProblem& problem, const Workspace& work) {
  int count = 0;
  for (int index = 0; index < problem.size; ++index) {
    const float score = problem.scores[index];
    if (problem.admits(score)) work.keys[0][count++] = uint64_t{rank_key(score)} << 32 | index;
  }
  return {sort_ranks(work.keys[0], work.keys[1], count), static_cast<size_t>(count)};
}

// Gives each class an empty list with room for all its shapes. The hash table holds the first shape of each class.
void make_lists(const NmsProblem& problem, const Workspace& work) {
  const auto places = static_cast<uint64_t>(class_table_size(problem.size));
  std::fill_n(work.class_table, places, -1);
  int lists = 0;
  for (int index = 0; index < problem.size; ++index) {
    const int64_t id = problem.classes[index];
    uint64_t place = static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15u >> (64 - std::countr_zero(places));
    while (work.class_table[place] >= 0 && problem.classes[work.class_table[place]] != id) {
      place = (place + 1) & (places - 1);
    }
    if (work.class_table[place] < 0) {
      work.class_table[place] = index;
      work.list_of[index] = lists;
      work.lists[lists++] = {};
    }
    work.list_of[index] = work.list_of[work.class_table[place]];
    ++work.lists[work.list_of[index]].end;
  }
  for (int list = 0, first = 0; list < lists; ++list) {
    first += std::exchange(work.lists[list], {first, first}).end;
  }
}

// Returns the number kept.
int suppress(const Queue& queue, const NmsProblem& problem) {
  Carver carver(queue.scratch);
  const Workspace work = lay_out(carver, problem.form, problem.size);
  const std::span<const uint64_t> ranked = rank(problem, work);
  work.lists[0] = {};
  if (problem.classes) make_lists(problem, work);

  const OverlapSearch overlaps_any = overlap_search();
  const auto compare_with_kept = [&](Candidate& candidate) {
    const int end = work.lists[candidate.list].end, first = std::exchange(candidate.compared_until, end);
    candidate.suppressed = overlaps_any(work.kept, {first, end}, candidate.outline, problem.iou_threshold);
  };
  int count = 0;
  for (size_t first = 0; first < ranked.size(); first += kBatch) {
    const std::span batch(work.batch, std::min<size_t>(kBatch, ranked.size() - first));
    int64_t pairs = 0;
    for (size_t i = 0; i < batch.size(); ++i) {
      const auto index = static_cast<int>(ranked[first + i] & UINT32_MAX);
      const int list = problem.classes ? work.list_of[index] : 0;
      batch[i] = {outline_at(problem.form, problem.boxes, index), index, list, work.lists[list].first, false};
      pairs += work.lists[list].end - work.lists[list].first;
    }
    if (pairs >= kPairsWorthThreads) {
      parallel_for(queue.device.workers, ceil_div(std::ssize(batch), kTaskShapes), [&](int64_t task, int) {
        const int64_t end = std::min<int64_t>(std::ssize(batch), (task + 1) * kTaskShapes);
        for (int64_t i = task * kTaskShapes; i < end; ++i) compare_with_kept(batch[i]);
      });
    }
    for (Candidate& candidate : batch) {
      if (!candidate.suppressed) compare_with_kept(candidate);
      if (candidate.suppressed) continue;
      work.kept.put(work.lists[candidate.list].end++, candidate.outline);
      problem.kept[count++] = candidate.index;
      if (count == problem.capacity) return count;
    }
  }
  return count;
}

}  // namespace

size_t nms_scratch_bytes(BoxForm form, int64_t boxes) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, form, boxes); });
}

void nms(const Queue& queue, const NmsProblem& problem) {
  *problem.count = problem.size > 0 && problem.capacity > 0 ? suppress(queue, problem) : 0;
  std::fill(problem.kept + *problem.count, problem.kept + problem.capacity, -1);
}

// Each row depends on the one before, so this is one thread's work.
void merge_runs(const Queue&, const MergeProblem& problem) {
  for (int row = 0; row < problem.size;) {
    Run run = run_from(problem, row);
    extend(problem, run, problem.size);
    store_run(problem, std::exchange(row, run.end), run);
  }
}

void gather_runs(const Queue&, const MergeProblem& problem) {
  for (int rank = 0; rank < problem.capacity; ++rank) gather_run(problem, rank);
}

}  // namespace ws::cpu
