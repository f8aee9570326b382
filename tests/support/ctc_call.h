// A CTC problem with seeded data, as the reference and the library each take it. The benchmarks use it too.
#pragma once

#include <random>

#include "kernels/ctc/decode.h"
#include "kernels/ctc/loss.h"
#include "tests/reference/ctc.h"
#include "tests/support/tensors.h"

namespace ws::testing {

struct CtcCase {
  CtcParams params;
  Tensor scores;
  std::vector<double> lengths;
  std::vector<reference::Labelling> labels;

  bool logits() const { return params.scores == CtcScores::logits; }
  bool batch_first() const { return params.layout == CtcLayout::batch_first; }
  int64_t batch() const { return std::ssize(lengths); }
  int64_t frames() const { return scores.shape[batch_first() ? 1 : 0]; }
  int64_t offset(int64_t sample, int64_t frame) const {
    return (batch_first() ? sample * frames() + frame : frame * batch() + sample) * scores.shape[2];
  }

  reference::Frames sample_scores(int64_t sample) const {
    reference::Frames rows;
    for (int64_t frame = 0; frame < static_cast<int64_t>(lengths[sample]); ++frame) {
      const auto first = scores.values.begin() + offset(sample, frame);
      rows.emplace_back(first, first + scores.shape[2]);
    }
    return rows;
  }

  reference::Frames log_probabilities(int64_t sample) const {
    return logits() ? reference::log_softmax(sample_scores(sample)) : sample_scores(sample);
  }

  CtcInput upload(Rig& rig, DType dtype) const {
    return {rig.input(scores, dtype), rig.input(Tensor(Shape{batch()}, lengths), DType::i64)};
  }
};

struct CtcSizes {
  int frames, batch, classes, labels;
  bool ragged = true;  // Then only the first sample has them all, and unused frames are NaN.
};

inline CtcCase seeded_ctc(const CtcParams& params, const CtcSizes& sizes, DType dtype, double deviation = 2) {
  const Shape shape = params.layout == CtcLayout::batch_first ? Shape{sizes.batch, sizes.frames, sizes.classes}
                                                              : Shape{sizes.frames, sizes.batch, sizes.classes};
  CtcCase example{params, random_tensor(shape, 1, DType::f32, deviation),
                  std::vector<double>(sizes.batch, sizes.frames)};
  std::mt19937 engine(2);
  for (int sample = 0; sample < sizes.batch; ++sample) {
    const auto up_to = [&](int most) { return sizes.ragged && sample > 0 ? most - engine() % (most / 2 + 1) : most; };
    reference::Labelling& labels = example.labels.emplace_back(up_to(sizes.labels));
    for (int& label : labels)
      label = static_cast<int>((params.blank + 1 + engine() % (sizes.classes - 1)) % sizes.classes);
    example.lengths[sample] = static_cast<double>(up_to(sizes.frames));
    reference::Frames rows = example.sample_scores(sample);
    if (!example.logits()) rows = reference::log_softmax(rows);
    rows.resize(sizes.frames, std::vector<double>(sizes.classes, NAN));
    for (int frame = 0; frame < sizes.frames; ++frame) {
      std::copy(rows[frame].begin(), rows[frame].end(), &example.scores[example.offset(sample, frame)]);
    }
  }
  example.scores = rounded(std::move(example.scores), dtype);
  return example;
}

struct CtcOutcome {
  Tensor losses, gradient;
};

inline CtcOutcome expected_ctc(const CtcCase& example, const Tensor& weights = {}) {
  CtcOutcome outcome{Tensor(Shape{example.batch()}), Tensor(example.scores.shape)};
  for (int64_t sample = 0; sample < example.batch(); ++sample) {
    const auto result =
        reference::ctc(example.sample_scores(sample), example.logits(), example.labels[sample], example.params.blank);
    outcome.losses[sample] = result.loss;
    for (int64_t frame = 0; frame < std::ssize(result.gradient); ++frame) {
      std::transform(result.gradient[frame].begin(), result.gradient[frame].end(),
                     &outcome.gradient[example.offset(sample, frame)],
                     [&](double value) { return weights.empty() ? value : value * weights[sample]; });
    }
  }
  return outcome;
}

struct CtcLossCall {
  CtcLossCall(Rig& rig, const CtcCase& example, DType dtype, bool concatenated = false)
      : rig(rig), params(example.params), input(example.upload(rig, dtype)) {
    Tensor lengths(Shape{example.batch()});
    size_t longest = 0;
    for (const auto& each : example.labels) longest = std::max(longest, each.size());
    std::vector<double> values;
    for (int64_t sample = 0; sample < example.batch(); ++sample) {
      values.insert(values.end(), example.labels[sample].begin(), example.labels[sample].end());
      lengths[sample] = static_cast<double>(example.labels[sample].size());
      if (!concatenated) values.resize(longest * (sample + 1), -1);
    }
    const auto width = static_cast<int64_t>(longest);
    const Shape shape = concatenated ? Shape{std::ssize(values)} : Shape{example.batch(), width};
    labels = {rig.input(Tensor(shape, values), DType::i64), rig.input(lengths, DType::i64), width};
    results = {rig.output(DType::f32, lengths.shape),
               rig.output(DType::f32, ctc_occupancy_shape(params, example.scores.shape, width))};
    gradient = {results.occupancy, {}, rig.output(dtype, example.scores.shape)};
    rig.reserve_scratch(std::max(ctc_loss_scratch_bytes(rig.queue().device, params, example.scores.shape, width),
                                 ctc_gradient_scratch_bytes(rig.queue().device, params, example.scores.shape)));
  }

  void launch() const {
    ctc_loss(rig.queue(), params, input, labels, results);
    if (results.occupancy.shape.rank() > 0) ctc_gradient(rig.queue(), params, input, labels, gradient);
  }

  CtcOutcome run() const {
    launch();
    return {rig.read(results.losses), rig.read(gradient.gradient)};
  }

  Rig& rig;
  CtcParams params;
  CtcInput input;
  CtcLabels labels{};
  CtcLossResults results;
  CtcGradientTensors gradient;
};

// A width of 0 is the greedy decoder.
struct CtcDecodeCall {
  CtcDecodeCall(Rig& rig, const CtcCase& example, DType dtype, int width, int best = 1)
      : rig(rig), params(example.params), width(width), input(example.upload(rig, dtype)) {
    const int64_t batch = example.batch(), frames = example.frames();
    const Shape each = width == 0 ? Shape{batch} : Shape{batch, best};
    results = {rig.output(DType::i64, width == 0 ? Shape{batch, frames} : Shape{batch, best, frames}),
               rig.output(DType::i64, each), rig.output(DType::f32, each)};
    rig.reserve_scratch(width == 0 ? ctc_greedy_scratch_bytes(rig.queue().device, params, example.scores.shape)
                                   : ctc_beam_scratch_bytes(rig.queue().device, params, example.scores.shape, width));
  }

  void launch() const {
    width == 0 ? ctc_greedy(rig.queue(), params, input, results)
               : ctc_beam_search(rig.queue(), params, width, input, results);
  }

  // By sample, then rank. Fails unless the labels are padded with -1.
  std::vector<reference::Hypothesis> run() const {
    launch();
    const Tensor labels = rig.read(results.labels), lengths = rig.read(results.lengths);
    std::vector<reference::Hypothesis> found;
    for (const double log_probability : rig.read(results.log_probabilities).values) {
      const int64_t frames = labels.shape.back(), length = static_cast<int64_t>(lengths[std::ssize(found)]);
      const auto first = labels.values.begin() + std::ssize(found) * frames;
      require(length + std::count(first, first + frames, -1) == frames, "a length of {} does not fit its labels",
              length);
      found.push_back({reference::Labelling(first, first + length), log_probability});
    }
    return found;
  }

  Rig& rig;
  CtcParams params;
  int width;
  CtcInput input;
  CtcDecoded results;
};

inline std::vector<reference::Hypothesis> expected_decoding(const CtcCase& example, int width, int best = 1) {
  std::vector<reference::Hypothesis> all;
  for (int64_t sample = 0; sample < example.batch(); ++sample) {
    const reference::Frames frames = example.log_probabilities(sample);
    auto found = width == 0 ? std::vector{reference::ctc_greedy(frames, example.params.blank)}
                            : reference::ctc_beam_search(frames, example.params.blank, width);
    found.resize(best, {{}, reference::kImpossible});
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

// Of a loss or a log-probability, relative to it or to 1. Equal infinities agree, and NaN agrees with nothing.
inline double log_error(double actual, double expected) {
  const double error = actual == expected ? 0 : std::abs(actual - expected) / std::max(1.0, std::abs(expected));
  return std::isnan(error) ? INFINITY : error;
}

inline double loss_error(const Tensor& actual, const Tensor& expected) {
  double worst = 0;
  for (int64_t i = 0; i < expected.shape.count(); ++i) worst = std::max(worst, log_error(actual[i], expected[i]));
  return worst;
}

// Infinite if any labels differ.
inline double decoding_error(const std::vector<reference::Hypothesis>& actual,
                             const std::vector<reference::Hypothesis>& expected) {
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual.at(i).labels != expected[i].labels) return INFINITY;
    worst = std::max(worst, log_error(actual[i].log_probability, expected[i].log_probability));
  }
  return worst;
}

}  // namespace ws::testing
