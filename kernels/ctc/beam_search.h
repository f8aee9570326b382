// Prefix beam search of one sample, by a team: one CPU thread, or one warp.
//
// Each beam offers its continuations in falling order, and a frame takes the best offer `width` times. So it looks at
// about 3 * width continuations and not width * classes, yet prunes nothing. Prefixes are nodes of a tree in which
// each labelling appears once, so equal prefixes are found exactly, without hashing.
#pragma once

#include <cmath>

#include "kernels/ctc/decode.h"

namespace ws {

struct PrefixNode {
  int parent, label, depth;
  int first_child, next_sibling;
  int beam;  // -1 while it is not in the beam.
};

// Logs of probabilities, relative to the best beam's so that they keep their precision.
struct Beam {
  int node, last;  // The empty prefix's last label is -1.
  float ends_in_blank, total, ends_in_label;
  int first_merged, next_merged;  // Lists the beams that are this one and one more label.
};

struct Offers {
  float stay_blank, stay_label, stay, repeat;  // The last two become -inf once taken.
  int rank;                                    // Of the next class to extend by.
  int label;                                   // Of the best offer; -1 to stay.
};

struct Pick {
  int beam, label;
  float score;
};

WS_HOST_DEVICE int64_t tree_nodes(int frames, int width) { return int64_t{frames} * width + 1; }

WS_HOST_DEVICE size_t beam_bytes(int width) {
  return round_up((2 * sizeof(Beam) + sizeof(Offers) + sizeof(Pick) + sizeof(float)) * width, kScratchAlignment);
}

WS_HOST_DEVICE float log_add(float a, float b) {
  const float high = greater(a, b), low = lesser(a, b);
  return low == -INFINITY ? high : high + log1pf(expf(low - high));
}

// A Team has kSize, member(), sync(), exchange(pointer, value) and best(scores, count, wins_tie), which gives every
// member the index of the highest score above -inf, or -1.
template <class Team>
class BeamSearch {
 public:
  WS_HOST_DEVICE BeamSearch(const CtcDecodeProblem& problem, int sample, std::byte* memory)
      : problem_(problem),
        sample_(sample),
        nodes_(problem.nodes + sample * tree_nodes(problem.input.frames, problem.width)),
        scores_(reinterpret_cast<float*>(memory)),
        beams_(reinterpret_cast<Beam*>(scores_ + problem.width)),
        next_beams_(beams_ + problem.width),
        offers_(reinterpret_cast<Offers*>(next_beams_ + problem.width)),
        picks_(reinterpret_cast<Pick*>(offers_ + problem.width)) {}

  WS_HOST_DEVICE void run() {
    const int frames = problem_.input.length(sample_);
    if (Team::member() == 0) {
      nodes_[0] = {-1, -1, 0, -1, -1, 0};
      beams_[0] = {0, -1, 0, 0, -INFINITY, -1, -1};
    }
    Team::sync();
    count_ = frames < 0 ? 0 : 1;
    for (int frame = 0; frame < frames && count_ > 0; ++frame) {
      const int64_t row = int64_t{sample_} * problem_.input.frames + frame;
      offset_ = problem_.input.offset(sample_, frame);
      normalizer_ = problem_.normalizers[row];
      ranked_ = problem_.ranked + row * problem_.ranks;
      make_offers();
      advance(take_offers(), 1 + frame * problem_.width);
    }
    write_results(frames < 0 ? NAN : -INFINITY);
  }

 private:
  WS_HOST_DEVICE static float usable(float log_probability) {
    return log_probability < INFINITY ? log_probability : -INFINITY;
  }

  WS_HOST_DEVICE float emission(int label) const {
    return label < 0 ? -INFINITY : usable(normalizer_.log_probability(problem_.input.scores[offset_ + label]));
  }

  WS_HOST_DEVICE bool is_merged(const Beam& beam, int label) const {
    int child = beam.first_merged;
    while (child >= 0 && beams_[child].last != label) child = beams_[child].next_merged;
    return child >= 0;
  }

  WS_HOST_DEVICE void find_best_offer(int index) const {
    const Beam beam = beams_[index];
    Offers& offers = offers_[index];
    Pick best{index, -1, offers.stay};
    if (offers.repeat > best.score) best = {index, beam.last, offers.repeat};
    for (; offers.rank < problem_.ranks; ++offers.rank) {
      const RankedClass next = ranked_[offers.rank];
      if (next.label == problem_.input.params.blank || next.label == beam.last || is_merged(beam, next.label) ||
          next.log_probability == INFINITY) {
        continue;
      }
      const float score = beam.total + next.log_probability;
      if (score > best.score || (score == best.score && next.label < best.label)) best = {index, next.label, score};
      break;
    }
    offers.label = best.label;
    scores_[index] = best.score;
  }

  WS_HOST_DEVICE void make_offers() const {
    const float blank = emission(problem_.input.params.blank);
    for (int index = Team::member(); index < count_; index += Team::kSize) {
      Beam& beam = beams_[index];
      const int parent = beam.last < 0 ? -1 : nodes_[nodes_[beam.node].parent].beam;
      float arriving = beam.ends_in_label;
      if (parent >= 0) {
        const Beam& from = beams_[parent];
        arriving = log_add(arriving, from.last == beam.last ? from.ends_in_blank : from.total);
        beam.next_merged = Team::exchange(&beams_[parent].first_merged, index);
      }
      const float last = emission(beam.last), stay_blank = beam.total + blank, stay_label = arriving + last;
      offers_[index] = {stay_blank, stay_label, log_add(stay_blank, stay_label), beam.ends_in_blank + last, 0, -1};
    }
    Team::sync();
    for (int index = Team::member(); index < count_; index += Team::kSize) {
      if (is_merged(beams_[index], beams_[index].last)) offers_[index].repeat = -INFINITY;
      find_best_offer(index);
    }
    Team::sync();
  }

  // Compares the labellings of two beams' best offers, from where their prefixes part.
  WS_HOST_DEVICE bool sorts_before(int first, int second) const {
    int a = beams_[first].node, b = beams_[second].node, after_a = offers_[first].label,
        after_b = offers_[second].label;
    const bool is_shorter = nodes_[a].depth < nodes_[b].depth;
    while (a != b) {
      if (nodes_[a].depth > nodes_[b].depth) {
        after_a = nodes_[a].label;
        a = nodes_[a].parent;
      } else {
        after_b = nodes_[b].label;
        b = nodes_[b].parent;
      }
    }
    return after_a == after_b ? is_shorter : after_a < after_b;
  }

  // Returns the number of picks.
  WS_HOST_DEVICE int take_offers() const {
    for (int taken = 0; taken < problem_.width; ++taken) {
      const int index = Team::best(scores_, count_, [&](int a, int b) { return sorts_before(a, b); });
      if (index < 0) return taken;
      if (Team::member() == 0) {
        Offers& offers = offers_[index];
        picks_[taken] = {index, offers.label, scores_[index]};
        if (offers.label < 0) {
          offers.stay = -INFINITY;
        } else if (offers.label == beams_[index].last) {
          offers.repeat = -INFINITY;
        } else {
          ++offers.rank;
        }
        find_best_offer(index);
      }
      Team::sync();
    }
    return problem_.width;
  }

  WS_HOST_DEVICE Beam beam_of(const Pick& pick, float top) const {
    const Beam& from = beams_[pick.beam];
    const Offers& offers = offers_[pick.beam];
    const float total = pick.score - top;
    if (pick.label < 0) return {from.node, from.last, offers.stay_blank - top, total, offers.stay_label - top, -1, -1};
    int child = nodes_[from.node].first_child;
    while (child >= 0 && nodes_[child].label != pick.label) child = nodes_[child].next_sibling;
    return {child, pick.label, -INFINITY, total, total, -1, -1};
  }

  // Makes the picks the beam. New prefixes get the nodes from `free_node`.
  WS_HOST_DEVICE void advance(int picks, int free_node) {
    const float top = picks > 0 ? picks_[0].score : 0.0f;
    for (int index = Team::member(); index < count_; index += Team::kSize) nodes_[beams_[index].node].beam = -1;
    for (int index = Team::member(); index < picks; index += Team::kSize)
      next_beams_[index] = beam_of(picks_[index], top);
    Team::sync();
    for (int index = Team::member(); index < picks; index += Team::kSize) {
      Beam& beam = next_beams_[index];
      if (beam.node < 0) {
        const int parent = beams_[picks_[index].beam].node;
        beam.node = free_node + index;
        nodes_[beam.node] = {parent, beam.last, nodes_[parent].depth + 1, -1,
                             Team::exchange(&nodes_[parent].first_child, beam.node)};
      }
      nodes_[beam.node].beam = index;
    }
    Team::sync();
    Beam* spare = beams_;
    beams_ = next_beams_;
    next_beams_ = spare;
    count_ = picks;
    log_scale_ += top;
  }

  WS_HOST_DEVICE void write_results(float missing) const {
    const int64_t frames = problem_.input.frames, first = int64_t{sample_} * problem_.best;
    for (int64_t i = Team::member(); i < frames * problem_.best; i += Team::kSize)
      problem_.labels[first * frames + i] = -1;
    Team::sync();
    for (int index = Team::member(); index < problem_.best; index += Team::kSize) {
      int node = index < count_ ? beams_[index].node : 0;
      problem_.lengths[first + index] = nodes_[node].depth;
      problem_.log_probabilities[first + index] =
          index < count_ ? static_cast<float>(log_scale_ + beams_[index].total) : missing;
      for (; node > 0; node = nodes_[node].parent) {
        problem_.labels[(first + index) * frames + nodes_[node].depth - 1] = nodes_[node].label;
      }
    }
  }

  const CtcDecodeProblem& problem_;
  int sample_, count_ = 0;
  double log_scale_ = 0;
  PrefixNode* nodes_;
  float* scores_;  // Of each beam's best offer.
  Beam *beams_, *next_beams_;
  Offers* offers_;
  Pick* picks_;
  // The current frame.
  int64_t offset_ = 0;
  Normalizer normalizer_{};
  const RankedClass* ranked_ = nullptr;
};

}  // namespace ws
