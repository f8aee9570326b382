// Exponentials and the log-softmax of a frame. Compiled once for each Highway target.
#if defined(WS_CTC_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_CTC_SOFTMAX_INL_H
#undef WS_CTC_SOFTMAX_INL_H
#else
#define WS_CTC_SOFTMAX_INL_H
#endif

#include "kernels/cpu/vector-inl.h"
#include "kernels/ctc/wide.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// For whole exponents up to 127; 0 from -127 down.
HWY_INLINE Floats power_of_two(Floats exponent) {
  const Floats in_low_bits = hn::Add(hn::Max(exponent, splat(-127.0f)), splat(0x1p23f + 127));
  return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(Tag32(), in_low_bits)));
}

HWY_INLINE Floats exponent_near(Floats logs) { return hn::Round(hn::Mul(logs, splat(kLog2E))); }

HWY_INLINE Floats remainder_of(Floats logs, Floats exponent) {
  return hn::NegMulAdd(exponent, splat(kLn2Low), hn::NegMulAdd(exponent, splat(kLn2High), logs));
}

HWY_INLINE Floats exp_near_zero(Floats x) {
  Floats sum = splat(1.0f / 5040);
#pragma GCC unroll 7
  for (const float term : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    sum = hn::MulAdd(sum, x, splat(term));
  }
  return sum;
}

// For logs up to 0. Unlike Highway's Exp, it keeps NaN.
HWY_INLINE Floats probability_of(Floats logs) {
  const Floats bounded = at_least(logs, -88.0f), exponent = exponent_near(bounded);
  return hn::Mul(exp_near_zero(remainder_of(bounded, exponent)), power_of_two(exponent));
}

HWY_INLINE Floats log_probabilities(const Normalizer& normalizer, Floats scores) {
  return hn::Sub(hn::Sub(scores, splat(normalizer.shift)), splat(normalizer.log_sum));
}

// Lanes beyond `count` are -inf.
template <class T>
HWY_INLINE Floats load_scores(const T* scores, int count) {
  if (HWY_LIKELY(count >= kLanes)) return load(scores);
  return hn::IfThenElse(hn::FirstN(Tag(), count), load(scores, count), splat(-INFINITY));
}

template <class T>
HWY_INLINE float largest_of(const T* scores, int count) {
  Floats largest = splat(-INFINITY);
  for (int i = 0; i < count; i += kLanes) largest = hn::Max(load_scores(scores + i, count - i), largest);
  return hn::GetLane(hn::MaxOfLanes(Tag(), largest));
}

template <class T>
Normalizer normalizer_of(const T* logits, int classes) {
  const float shift = largest_of(logits, classes);
  Floats sum = zeros();
  for (int c = 0; c < classes; c += kLanes) {
    sum = hn::Add(sum, probability_of(hn::Sub(load_scores(logits + c, classes - c), splat(shift))));
  }
  return {shift, std::log(sum_of(sum))};
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
