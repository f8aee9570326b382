// A thread owns one sample at a time, and a vector a run of its labels.
#include "kernels/core/carver.h"
#include "kernels/cpu/parallel.h"
#include "kernels/ctc/wide.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ctc/loss_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/ctc/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

struct Wides {
  Floats mantissa, exponent;
};

HWY_INLINE Wides wide_zeros() { return {zeros(), splat(kZeroExponent)}; }

HWY_INLINE Wides wide_exp(Floats logs) {
  const Floats exponent = exponent_near(logs);
  // The remainder of a huge log is only rounding.
  const Floats mantissa = exp_near_zero(at_least(at_most(remainder_of(logs, exponent), 1.0f), -1.0f));
  const auto impossible = hn::Lt(logs, splat(-kLargestLog));
  return {hn::IfThenZeroElse(impossible, hn::IfThenElse(hn::Le(logs, splat(kLargestLog)), mantissa, splat(NAN))),
          hn::IfThenElse(impossible, splat(kZeroExponent), exponent)};
}

HWY_INLINE Wides plus(const Wides& a, const Wides& b) {
  const Floats top = hn::Max(a.exponent, b.exponent);
  return {hn::MulAdd(a.mantissa, power_of_two(hn::Sub(a.exponent, top)),
                     hn::Mul(b.mantissa, power_of_two(hn::Sub(b.exponent, top)))),
          top};
}

// Brings the mantissa back into [1, 2), by a product so that 0 and NaN stay.
HWY_INLINE Wides times(const Wides& a, const Wides& b) {
  const hn::RebindToSigned<Tag> ints;
  const Floats product = hn::Mul(a.mantissa, b.mantissa);
  const auto field = hn::And(hn::BitCast(ints, product), hn::Set(ints, 0x7f800000));
  const Floats excess = hn::ConvertTo(Tag(), hn::Sub(hn::ShiftRight<23>(field), hn::Set(ints, 127)));
  return {hn::Mul(product, hn::BitCast(Tag(), hn::Sub(hn::Set(ints, 0x7f000000), field))),
          hn::Max(hn::Add(hn::Add(a.exponent, b.exponent), excess), splat(kZeroExponent))};
}

// Has a vector of padding at either end, for the neighbours of the first and last positions.
struct WideRow {
  float *mantissas, *exponents;

  HWY_INLINE Wides at(int position) const { return {load(mantissas + position), load(exponents + position)}; }
  HWY_INLINE Wides splat_at(int position) const { return {splat(mantissas[position]), splat(exponents[position])}; }
  HWY_INLINE void put(int position, const Wides& values) const {
    store(values.mantissa, mantissas + position);
    store(values.exponent, exponents + position);
  }
};

// One thread's scratch: rows of equal length.
class Lattice {
 public:
  static int64_t floats(int frames, int labels) { return (4 * int64_t{frames} + 12) * stride_for(labels) + kLanes; }

  Lattice(float* memory, int labels) : memory_(memory + kLanes), stride_(stride_for(labels)), labels_(labels) {}

  // Whole vectors of positions, including the last blank's.
  int positions() const { return static_cast<int>(stride_) - 2 * kLanes; }
  // 1 where labels l - 1 and l differ.
  float* skips() const { return row(0).mantissas; }
  WideRow blanks() const { return row(1); }
  WideRow backward(int frame) const { return row(2 + frame % 2); }
  // The blank's is after the last label's. The state that it feeds there leads nowhere.
  WideRow emissions(int frame) const { return row(6 + 2 * int64_t{frame}); }
  Wides blank_emission(int frame) const { return emissions(frame).splat_at(labels_); }
  WideRow forward(int frame) const { return row(7 + 2 * int64_t{frame}); }

  void clear(const WideRow& target) const {
    for (int l = -kLanes; l <= positions(); l += kLanes) target.put(l, wide_zeros());
  }

  void start_at_blank(int position) const {
    clear(blanks());
    blanks().mantissas[position] = 1;
    blanks().exponents[position] = 0;
  }

 private:
  static int64_t stride_for(int labels) { return round_up(int64_t{labels} + 1, kLanes) + int64_t{2} * kLanes; }
  WideRow row(int64_t index) const { return {memory_ + 2 * index * stride_, memory_ + (2 * index + 1) * stride_}; }

  float* memory_;
  int64_t stride_;
  int labels_;
};

// Advances a vector of blanks by one frame, and returns what reaches its labels before their emission. Paths come
// from the left on the way forward, where kFrom is -1, and from the right on the way back.
template <int kFrom>
HWY_INLINE Wides step(const Lattice& lattice, const WideRow& before, int l, const Wides& blank_emission) {
  const Wides blank = lattice.blanks().at(l), both = plus(blank, before.at(l + kFrom));
  lattice.blanks().put(l, times(both, blank_emission));
  const auto skips = hn::Gt(load(lattice.skips() + l + (kFrom > 0 ? 1 : 0)), zeros());
  return plus(before.at(l), {hn::IfThenElse(skips, both.mantissa, blank.mantissa),
                             hn::IfThenElse(skips, both.exponent, blank.exponent)});
}

template <class T>
void find_emissions(const CtcBatch& batch, int index, const Normalizer* normalizers, const Lattice& lattice) {
  const CtcSample sample = batch.samples[index];
  // Gathered in one loop and read in the next, because a vector load has to wait for recent scalar stores.
  for (int frame = 0; frame < sample.frames; ++frame) {
    const T* scores = static_cast<const T*>(batch.input.scores.data) + batch.input.offset(index, frame);
    float* gathered = lattice.emissions(frame).mantissas;
    store(splat(-INFINITY), gathered + lattice.positions() - kLanes);
    for (int l = 0; l < sample.label_count; ++l) gathered[l] = to_float(scores[sample.labels[l]]);
    gathered[sample.label_count] = to_float(scores[batch.input.params.blank]);
  }
  for (int frame = 0; frame < sample.frames; ++frame) {
    const WideRow row = lattice.emissions(frame);
    const Normalizer normalizer = normalizers ? normalizers[frame] : Normalizer{};
    for (int l = 0; l < lattice.positions(); l += kLanes) {
      row.put(l, wide_exp(log_probabilities(normalizer, load(row.mantissas + l))));
    }
  }
}

Wide run_forward(const CtcSample& sample, const Lattice lattice) {
  const int count = sample.label_count;
  for (int l = 0; l <= lattice.positions(); ++l) {
    lattice.skips()[l] = l > 0 && l < count && sample.labels[l] != sample.labels[l - 1] ? 1.0f : 0.0f;
  }
  lattice.start_at_blank(0);
  lattice.clear(lattice.forward(-1));
  for (int frame = 0; frame < sample.frames; ++frame) {
    const WideRow before = lattice.forward(frame - 1), now = lattice.forward(frame), emitted = lattice.emissions(frame);
    const Wides blank = lattice.blank_emission(frame);
    now.put(-kLanes, wide_zeros());
    for (int l = 0; l < lattice.positions(); l += kLanes) {
      now.put(l, times(step<-1>(lattice, before, l, blank), emitted.at(l)));
    }
  }
  const WideRow last = lattice.forward(sample.frames - 1);
  // NaN never leaves a state, but may have come too late to reach the end.
  if (std::any_of(last.mantissas, last.mantissas + count, [](float value) { return std::isnan(value); }))
    return {NAN, 0};
  const Wides total = plus(lattice.blanks().splat_at(count), last.splat_at(count - 1));
  return {hn::GetLane(total.mantissa), hn::GetLane(total.exponent)};
}

// Here a blank has the position of the label on its left, so nothing reaches the positions beyond the last label.
void run_backward(const CtcSample& sample, const Lattice lattice, Wide total, float* occupancy, int64_t width) {
  const int count = sample.label_count;
  lattice.start_at_blank(count - 1);
  lattice.clear(lattice.backward(0));
  lattice.clear(lattice.backward(1));
  const Floats inverse = splat(1 / total.mantissa);
  for (int frame = sample.frames - 1; frame >= 0; --frame) {
    const WideRow before = lattice.backward(frame + 1), now = lattice.backward(frame);
    const Wides blank = lattice.blank_emission(frame);
    float* row = occupancy + frame * width;
    Floats sum = zeros();
    for (int l = 0; l < count; l += kLanes) {
      const Wides onward = step<1>(lattice, before, l, blank), so_far = lattice.forward(frame).at(l);
      now.put(l, times(onward, lattice.emissions(frame).at(l)));
      // Exponents beyond 2^24 are rounded, so the share is capped.
      const Floats exponent = hn::Sub(hn::Add(so_far.exponent, onward.exponent), splat(total.exponent));
      const Floats share = hn::Min(
          hn::Mul(hn::Mul(hn::Mul(so_far.mantissa, onward.mantissa), inverse),
                  hn::IfThenZeroElse(hn::Lt(exponent, splat(-60.0f)), power_of_two(hn::Min(exponent, splat(8.0f))))),
          splat(1.0f));
      store(share, row + kFirstLabelColumn + l, count - l);
      sum = hn::Add(sum, share);
    }
    row[kBlankColumn] = blank_share(sum_of(sum), hn::GetLane(blank.mantissa) > 0);
  }
}

void sample_loss(const CtcLossProblem& problem, int index, const Normalizer* normalizers, float* memory) {
  const CtcBatch& batch = problem.batch;
  const CtcSample& sample = batch.samples[index];
  const Lattice lattice(memory, sample.label_count);
  with_float_type(batch.input.scores.dtype, [&]<class T>(T) { find_emissions<T>(batch, index, normalizers, lattice); });
  const Wide total = run_forward(sample, lattice);
  problem.losses[index] = reported_loss(problem, loss_of(total));
  if (!problem.occupancy) return;

  const int64_t width = batch.occupancy_width();
  float* occupancy = problem.occupancy + width * index * batch.input.frames;
  std::fill_n(occupancy, width * batch.input.frames, 0.0f);
  for (int frame = 0; frame < batch.input.frames; ++frame) {
    float* row = occupancy + frame * width;
    if (frame >= sample.frames || !(total.mantissa > 0)) {
      row[kLogSumColumn] = log_sum_without_path(total, frame < sample.frames);
    } else if (normalizers) {
      row[kShiftColumn] = normalizers[frame].shift;
      row[kLogSumColumn] = normalizers[frame].log_sum;
    }
  }
  if (total.mantissa > 0) run_backward(sample, lattice, total, occupancy, width);
}

void normalize_rows(const CtcBatch& batch, int first, int end, Normalizer* normalizers) {
  const CtcFrames& input = batch.input;
  with_float_type(input.scores.dtype, [&]<class T>(T) {
    for (int row = first; row < end; ++row) {
      const int sample = row / input.frames, frame = row % input.frames;
      if (frame >= batch.samples[sample].frames) continue;
      normalizers[row] =
          normalizer_of(static_cast<const T*>(input.scores.data) + input.offset(sample, frame), input.classes);
    }
  });
}

int64_t lattice_floats(int frames, int labels) { return Lattice::floats(frames, labels); }

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(sample_loss);
HWY_EXPORT(normalize_rows);
HWY_EXPORT(lattice_floats);

namespace {

struct Workspace {
  Normalizer* normalizers;
  float* lattices;
  int64_t lattice_floats;
};

Workspace lay_out(Carver& carver, const Device& device, const CtcFrames& input, int longest) {
  const int64_t floats = HWY_DYNAMIC_DISPATCH(lattice_floats)(input.frames, longest);
  return {carver.take<Normalizer>(input.has_logits() ? input.rows() : 0),
          carver.take<float>(floats * std::min(device.workers, input.batch)), floats};
}

}  // namespace

size_t ctc_loss_scratch_bytes(const Device& device, const CtcFrames& input, int longest) {
  return carved_bytes([&](Carver& carver) { lay_out(carver, device, input, longest); });
}

void ctc_loss(const Queue& queue, const CtcLossProblem& problem) {
  const CtcFrames& input = problem.batch.input;
  Carver carver(queue.scratch);
  const Workspace work = lay_out(carver, queue.device, input, problem.batch.longest);
  if (input.has_logits()) {
    parallel_ranges(queue.device.workers, input.rows(), input.classes, [&](int64_t first, int64_t end) {
      HWY_DYNAMIC_DISPATCH(normalize_rows)
      (problem.batch, static_cast<int>(first), static_cast<int>(end), work.normalizers);
    });
  }
  parallel_for(queue.device.workers, input.batch, [&](int64_t sample, int worker) {
    // Any worker may take a sample, so with few samples each has a lattice of its own.
    const int64_t lattice = input.batch < queue.device.workers ? sample : worker;
    HWY_DYNAMIC_DISPATCH(sample_loss)
    (problem, static_cast<int>(sample), input.has_logits() ? work.normalizers + sample * input.frames : nullptr,
     work.lattices + lattice * work.lattice_floats);
  });
}

void reduce_ctc_losses(const Queue&, const CtcLossProblem& problem, CtcReduction reduction, float* result) {
  double sum = 0;
  for (int sample = 0; sample < problem.batch.input.batch; ++sample) {
    sum += problem.losses[sample] * problem.batch.reduction_factor(reduction, sample);
  }
  *result = static_cast<float>(sum);
}

}  // namespace ws::cpu
#endif
