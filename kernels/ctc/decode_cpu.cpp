// All frames are ranked first, across the threads; then a thread decodes one sample at a time.
#include <utility>

#include "kernels/cpu/parallel.h"
#include "kernels/ctc/beam_search.h"
#include "kernels/top_k/rank_key.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ctc/decode_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/ctc/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Sorts by insertion. Once the list is full, whole vectors of worse scores are passed over.
template <class T>
void rank_classes(const T* scores, int classes, int ranks, RankedClass* ranked) {
  int held = 0;
  float worst = NAN;
  for (int first = 0; first < classes; first += kLanes) {
    const int count = std::min(kLanes, classes - first);
    auto better = hn::AndNot(hn::Le(load(scores + first, count), splat(worst)), hn::FirstN(Tag(), count));
    while (!hn::AllFalse(Tag(), better)) {
      const auto lane = static_cast<int>(hn::FindFirstTrue(Tag(), better));
      better = hn::AndNot(hn::FirstN(Tag(), lane + 1), better);
      const float score = to_float(scores[first + lane]);
      int place = held;
      for (; place > 0 && rank_key(score) < rank_key(ranked[place - 1].log_probability); --place) {
        if (place < ranks) ranked[place] = ranked[place - 1];
      }
      if (place < ranks) ranked[place] = {first + lane, score};
      held = std::min(held + 1, ranks);
      if (held < ranks) continue;
      worst = ranked[ranks - 1].log_probability;
      better = hn::AndNot(hn::Le(load(scores + first, count), splat(worst)), better);
    }
  }
}

// The first index from `from` that holds `value`, or `count`.
template <class T>
HWY_INLINE int find_score(const T* scores, int from, int count, float value) {
  for (; from < count; from += kLanes) {
    const auto lane =
        static_cast<int>(hn::FindFirstTrue(Tag(), hn::Eq(load_scores(scores + from, count - from), splat(value))));
    if (lane >= 0) return std::min(from + lane, count);
  }
  return count;
}

template <class T>
void rank_frame(const CtcDecodeProblem& problem, const T* scores, int64_t row) {
  const int classes = problem.input.classes;
  const Normalizer normalizer = problem.input.has_logits() ? normalizer_of(scores, classes) : Normalizer{};
  problem.normalizers[row] = normalizer;
  RankedClass* ranked = problem.ranked + row * problem.ranks;
  const int best = problem.ranks == 1 ? find_score(scores, 0, classes, largest_of(scores, classes)) : classes;
  if (best < classes) {
    ranked[0] = {best, to_float(scores[best])};
  } else {
    rank_classes(scores, classes, problem.ranks, ranked);
  }
  for (RankedClass& entry : std::span(ranked, problem.ranks)) {
    entry.log_probability = normalizer.log_probability(entry.log_probability);
  }
}

void rank_frames(const CtcDecodeProblem& problem, int first, int end) {
  const CtcFrames& input = problem.input;
  with_float_type(input.scores.dtype, [&]<class T>(T) {
    for (int row = first; row < end; ++row) {
      const int sample = row / input.frames, frame = row % input.frames;
      if (frame >= input.length(sample)) continue;
      rank_frame(problem, static_cast<const T*>(input.scores.data) + input.offset(sample, frame), row);
    }
  });
}

struct OneThread {
  static constexpr int kSize = 1;
  static int member() { return 0; }
  static void sync() {}
  static int exchange(int* target, int value) { return std::exchange(*target, value); }

  template <class WinsTie>
  static int best(const float* scores, int count, const WinsTie& wins_tie) {
    const float top = largest_of(scores, count);
    if (top == -INFINITY) return -1;
    int best = find_score(scores, 0, count, top);
    for (int other = best; (other = find_score(scores, other + 1, count, top)) < count;) {
      if (wins_tie(other, best)) best = other;
    }
    return best;
  }
};

void search_beams(const CtcDecodeProblem& problem, int sample) {
  BeamSearch<OneThread>(problem, sample, problem.beams + sample * beam_bytes(problem.width)).run();
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(rank_frames);
HWY_EXPORT(search_beams);

namespace {

void collapse_path(const CtcDecodeProblem& problem, int64_t sample) {
  const CtcFrames& input = problem.input;
  int64_t* labels = problem.labels + sample * input.frames;
  int count = 0, previous = -1;
  double sum = 0;
  for (const RankedClass& best :
       std::span(problem.ranked + sample * input.frames, input.length(static_cast<int>(sample)))) {
    labels[count] = best.label;
    count += best.label != previous && best.label != input.params.blank;
    previous = best.label;
    sum += best.log_probability;
  }
  std::fill(labels + count, labels + input.frames, -1);
  problem.lengths[sample] = count;
  problem.log_probabilities[sample] = static_cast<float>(sum);
}

}  // namespace

void ctc_decode(const Queue& queue, const CtcDecodeProblem& problem) {
  const CtcFrames& input = problem.input;
  const int threads = queue.device.workers;
  parallel_ranges(threads, input.rows(), input.classes, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(rank_frames)(problem, static_cast<int>(first), static_cast<int>(end));
  });
  if (problem.width > 0) {
    return parallel_for(threads, input.batch, [&](int64_t sample, int) {
      HWY_DYNAMIC_DISPATCH(search_beams)(problem, static_cast<int>(sample));
    });
  }
  parallel_ranges(threads, input.batch, input.frames, [&](int64_t first, int64_t end) {
    for (int64_t sample = first; sample < end; ++sample) collapse_path(problem, sample);
  });
}

}  // namespace ws::cpu
#endif
