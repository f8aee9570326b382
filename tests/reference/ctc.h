// CTC as its paper has it, in log space, on one sample at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/reference/tensor.h"

namespace ws::reference {

using Labelling = std::vector<int>;
using Frames = std::vector<std::vector<double>>;  // [frame][class]

inline constexpr double kImpossible = -INFINITY;

inline double log_sum(double a, double b) {
  const double high = std::max(a, b);
  return high == kImpossible ? high : high + std::log1p(std::exp(std::min(a, b) - high));
}

inline Frames log_softmax(Frames frames) {
  for (std::vector<double>& frame : frames) {
    const double high = *std::max_element(frame.begin(), frame.end());
    double sum = 0;
    for (const double score : frame) sum += std::exp(score - high);
    for (double& score : frame) score -= high + std::log(sum);
  }
  return frames;
}

// [frame][state], including each frame's own emission.
inline Frames path_sums(const Frames& frames, const Labelling& states) {
  Frames sums(frames.size(), std::vector<double>(states.size()));
  for (size_t t = 0; t < frames.size(); ++t) {
    for (size_t s = 0; s < states.size(); ++s) {
      double sum = t > 0 ? sums[t - 1][s] : s < 2 ? 0 : kImpossible;
      if (t > 0 && s > 0) sum = log_sum(sum, sums[t - 1][s - 1]);
      if (t > 0 && s > 1 && states[s] != states[s - 2]) sum = log_sum(sum, sums[t - 1][s - 2]);
      sums[t][s] = sum + frames[t][states[s]];
    }
  }
  return sums;
}

struct CtcResult {
  double loss;
  Frames gradient;
};

inline CtcResult ctc(const Frames& scores, bool logits, const Labelling& labels, int blank) {
  if (scores.empty()) return {labels.empty() ? 0 : INFINITY, {}};
  const Frames frames = logits ? log_softmax(scores) : scores;
  Labelling states{blank};
  for (const int label : labels) states.insert(states.end(), {label, blank});
  const Frames alpha = path_sums(frames, states);
  const Frames beta = path_sums({frames.rbegin(), frames.rend()}, {states.rbegin(), states.rend()});
  const double total = log_sum(alpha.back().back(), labels.empty() ? kImpossible : alpha.back()[states.size() - 2]);
  CtcResult result{-total, Frames(frames.size(), std::vector<double>(frames[0].size()))};
  for (size_t t = 0; t < frames.size() && total != kImpossible; ++t) {
    for (size_t c = 0; c < frames[t].size() && logits; ++c) result.gradient[t][c] = std::exp(frames[t][c]);
    for (size_t s = 0; s < states.size(); ++s) {
      const double through = alpha[t][s] + beta[frames.size() - 1 - t][states.size() - 1 - s];
      if (through != kImpossible) result.gradient[t][states[s]] -= std::exp(through - frames[t][states[s]] - total);
    }
  }
  return result;
}

struct Hypothesis {
  Labelling labels;
  double log_probability;
};

inline Hypothesis ctc_greedy(const Frames& frames, int blank) {
  Hypothesis path{{}, 0};
  for (const std::vector<double>& frame : frames) {
    const auto best = std::max_element(frame.begin(), frame.end());
    path.labels.push_back(static_cast<int>(best - frame.begin()));
    path.log_probability += *best;
  }
  path.labels.erase(std::unique(path.labels.begin(), path.labels.end()), path.labels.end());
  std::erase(path.labels, blank);
  return path;
}

inline std::vector<Hypothesis> ctc_beam_search(const Frames& frames, int blank, size_t width) {
  struct Mass {
    double blank = kImpossible, label = kImpossible;
  };
  std::map<Labelling, Mass> masses{{{}, {0, kImpossible}}};
  std::vector<Hypothesis> beam{{{}, 0}};
  for (const std::vector<double>& frame : frames) {
    std::map<Labelling, Mass> next;
    for (const Hypothesis& prefix : beam) {
      const Mass mass = masses[prefix.labels];
      Mass& same = next[prefix.labels];
      same.blank = prefix.log_probability + frame[blank];
      if (!prefix.labels.empty()) same.label = log_sum(same.label, mass.label + frame[prefix.labels.back()]);
      for (int c = 0; c < std::ssize(frame); ++c) {
        if (c == blank) continue;
        const bool repeats = !prefix.labels.empty() && prefix.labels.back() == c;
        Labelling longer = prefix.labels;
        longer.push_back(c);
        double& label = next[longer].label;
        label = log_sum(label, (repeats ? mass.blank : prefix.log_probability) + frame[c]);
      }
    }
    masses = std::move(next);
    beam.clear();
    for (const auto& entry : masses) beam.push_back({entry.first, log_sum(entry.second.blank, entry.second.label)});
    std::erase_if(beam, [](const Hypothesis& prefix) { return prefix.log_probability == kImpossible; });
    std::stable_sort(beam.begin(), beam.end(),
                     [](const Hypothesis& a, const Hypothesis& b) { return a.log_probability > b.log_probability; });
    beam.resize(std::min(width, beam.size()));
  }
  return beam;
}

}  // namespace ws::reference
