// Vectors of f32 over any storage type, and the epilogue. Compiled once for each Highway target.
#if defined(WS_CPU_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_CPU_VECTOR_INL_H
#undef WS_CPU_VECTOR_INL_H
#else
#define WS_CPU_VECTOR_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "kernels/core/dtype.h"
#include "kernels/core/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;
using Tag16 = hn::Rebind<uint16_t, Tag>;
using Tag32 = hn::Rebind<uint32_t, Tag>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag()));

HWY_INLINE Floats splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Floats zeros() { return hn::Zero(Tag()); }
HWY_INLINE float sum_of(Floats values) { return hn::GetLane(hn::SumOfLanes(Tag(), values)); }

// Moves the first `count` lanes and touches no memory beyond them; the other lanes load as zero.
template <class D>
HWY_INLINE hn::Vec<D> load_lanes(D tag, const hn::TFromD<D>* source, int count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::LoadU(tag, source);
#if HWY_MEM_OPS_MIGHT_FAULT
  hn::TFromD<D> lanes[kLanes] = {};
  std::memcpy(lanes, source, count * sizeof(*source));
  return hn::LoadU(tag, lanes);
#else
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#endif
}

template <class D>
HWY_INLINE void store_lanes(hn::Vec<D> values, D tag, hn::TFromD<D>* target, int count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(values, tag, target);
#if HWY_MEM_OPS_MIGHT_FAULT
  hn::TFromD<D> lanes[kLanes];
  hn::StoreU(values, tag, lanes);
  std::memcpy(target, lanes, count * sizeof(*target));
#else
  hn::BlendedStore(values, hn::FirstN(tag, count), tag, target);
#endif
}

HWY_INLINE Floats load(const float* source, int count = kLanes) { return load_lanes(Tag(), source, count); }

HWY_INLINE Floats load(const BFloat16* source, int count = kLanes) {
  return hn::BitCast(Tag(), hn::ShiftLeft<16>(hn::PromoteTo(Tag32(), load_lanes(Tag16(), &source->bits, count))));
}

HWY_INLINE void store(Floats values, float* target, int count = kLanes) { store_lanes(values, Tag(), target, count); }

// Highway's own conversion truncates; this one rounds to nearest, ties to even.
HWY_INLINE void store(Floats values, BFloat16* target, int count = kLanes) {
  const auto bits = hn::BitCast(Tag32(), values);
  const auto tie = hn::And(hn::ShiftRight<16>(bits), hn::Set(Tag32(), 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(Tag32(), 0x7fff)), tie));
  const auto kept = hn::IfThenElse(hn::RebindMask(Tag32(), hn::IsNaN(values)), hn::Set(Tag32(), 0x7fc0), rounded);
  store_lanes(hn::TruncateTo(Tag16(), kept), Tag16(), &target->bits, count);
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
// Without hardware for it, Highway's f16 conversion neither rounds nor keeps NaN.
HWY_INLINE Floats load(const Half* source, int count = kLanes) {
  float lanes[kLanes] = {};
  for (int lane = 0; lane < std::min(count, kLanes); ++lane) lanes[lane] = to_float(source[lane]);
  return hn::LoadU(Tag(), lanes);
}

HWY_INLINE void store(Floats values, Half* target, int count = kLanes) {
  float lanes[kLanes];
  hn::StoreU(values, Tag(), lanes);
  for (int lane = 0; lane < std::min(count, kLanes); ++lane) target[lane] = from_float<Half>(lanes[lane]);
}
#else
using TagHalf = hn::Rebind<hwy::float16_t, Tag>;

HWY_INLINE Floats load(const Half* source, int count = kLanes) {
  return hn::PromoteTo(Tag(), hn::BitCast(TagHalf(), load_lanes(Tag16(), &source->bits, count)));
}

HWY_INLINE void store(Floats values, Half* target, int count = kLanes) {
  store_lanes(hn::BitCast(Tag16(), hn::DemoteTo(TagHalf(), values)), Tag16(), &target->bits, count);
}
#endif

template <class Source, class Target>
HWY_INLINE void convert(const Source* source, Target* target, int count) {
  for (int i = 0; i < count; i += kLanes) store(load(source + i, count - i), target + i, count - i);
}

// Min and Max treat NaN differently on each target; these always keep it. x86 gives the second operand.
HWY_INLINE Floats at_least(Floats values, float bound) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return hn::Max(splat(bound), values);
  return hn::IfThenElse(hn::Lt(values, splat(bound)), splat(bound), values);
}

HWY_INLINE Floats at_most(Floats values, float bound) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return hn::Min(splat(bound), values);
  return hn::IfThenElse(hn::Gt(values, splat(bound)), splat(bound), values);
}

// The constant term comes first.
template <class... Higher>
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

// Within 3e-7 of the result. It underflows to 0, overflows to infinity and keeps NaN.
HWY_INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the lowest bits.
  x = at_most(at_least(x, -105.0f), 89.0f);
  const Floats shifted = hn::MulAdd(x, splat(1.44269504f), splat(kRounder)), power = hn::Sub(shifted, splat(kRounder));
  const Floats rest = hn::MulAdd(power, splat(2.12194440e-4f), hn::NegMulAdd(power, splat(0.693359375f), x));
  const Floats near_one = polynomial(rest, 1.0f, 1.0f, 0.5f, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Floats{_mm512_maskz_scalef_ps(0xffff, near_one.raw, power.raw)};
#else
  // In two factors, because one float cannot hold every power. Their biased exponents add up to `both`.
  const auto both = hn::Sub(hn::BitCast(Tag32(), shifted), hn::Set(Tag32(), std::bit_cast<uint32_t>(kRounder) - 254));
  const auto half = hn::ShiftRight<1>(both);
  return hn::Mul(hn::Mul(near_one, hn::BitCast(Tag(), hn::ShiftLeft<23>(half))),
                 hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::Sub(both, half))));
#endif
}

// 1 / erfc(x) or 1 / erfc(x / sqrt(2)), for an argument from 0 to 10, by Abramowitz and Stegun's formula 7.1.28.
template <bool kOverRootTwo>
HWY_INLINE Floats inverse_tail(Floats x) {
  constexpr float k1 = kOverRootTwo ? 0.70710678f : 1.0f, k2 = kOverRootTwo ? 0.5f : 1.0f;
  Floats value = polynomial(x, 1.0f, 0.0705230784f * k1, 0.0422820123f * k2, 0.0092705272f * k1 * k2,
                            0.0001520143f * k2 * k2, 0.0002765672f * k1 * k2 * k2, 0.0000430638f * k2 * k2 * k2);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) value = hn::Mul(value, value);
  return value;
}

// Within 1e-6 of the result.
HWY_INLINE Floats error_function(Floats x) {
  constexpr float kSlope = 1.12837917f;
  const Floats size = at_most(hn::Abs(x), 10.0f);
  const Floats near = polynomial(hn::Mul(size, size), kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42, kSlope / 216,
                                 -kSlope / 1320, kSlope / 9360, -kSlope / 75600, kSlope / 685440);
  const Floats far = hn::Sub(splat(1.0f), hn::Div(splat(1.0f), inverse_tail<false>(size)));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.9f)), hn::Mul(near, size), far), x);
}

// For a loop that has chosen its activation beforehand.
template <Activation kActivation>
HWY_INLINE Floats activate(Floats x) {
  if constexpr (kActivation == Activation::identity) {
    return x;
  } else if constexpr (kActivation == Activation::relu) {
    return at_least(x, 0.0f);
  } else if constexpr (kActivation == Activation::relu6) {
    return at_most(at_least(x, 0.0f), 6.0f);
  } else if constexpr (kActivation == Activation::hard_swish) {
    return hn::Mul(x, at_most(at_least(polynomial(x, 0.5f, 1.0f / 6), 0.0f), 1.0f));
  } else if constexpr (kActivation == Activation::gelu) {
    const Floats size = at_most(hn::Abs(x), 14.0f);
    return hn::NegMulAdd(splat(0.5f), hn::Div(size, inverse_tail<true>(size)), at_least(x, 0.0f));
  } else {
    return hn::Div(kActivation == Activation::silu ? x : splat(1.0f), hn::Add(splat(1.0f), exponential(hn::Neg(x))));
  }
}

// Out of line, so that the many loops that usually end in ReLU stay small.
HWY_NOINLINE inline Floats activate_curved(Floats values, Activation activation) {
  if (activation == Activation::hard_swish) return activate<Activation::hard_swish>(values);
  if (activation == Activation::gelu) return activate<Activation::gelu>(values);
  return activation == Activation::silu ? activate<Activation::silu>(values) : activate<Activation::sigmoid>(values);
}

HWY_INLINE Floats activate(Floats values, Activation activation) {
  if (activation == Activation::identity) return values;
  if (HWY_LIKELY(activation == Activation::relu)) return activate<Activation::relu>(values);
  if (HWY_LIKELY(activation == Activation::relu6)) return activate<Activation::relu6>(values);
  return activate_curved(values, activation);
}

// Activates and stores. In f16, a sum that is not finite counts as overflow even where the activation would hide it.
template <class T>
HWY_INLINE void store_result(Floats sums, Activation activation, int32_t* overflow, T* target, int count = kLanes) {
  Floats result = activate(sums, activation);
  if constexpr (std::is_same_v<T, Half>) {
    const auto fits = hn::And(hn::IsFinite(sums), hn::Le(hn::Abs(result), splat(kHalfMax)));
    if (HWY_UNLIKELY(!hn::AllFalse(Tag(), hn::AndNot(fits, hn::FirstN(Tag(), std::min(count, kLanes))))) && overflow) {
      std::atomic_ref(*overflow).store(1, std::memory_order_relaxed);
      result = at_most(at_least(result, -kHalfMax), kHalfMax);
    }
  }
  store(result, target, count);
}

template <class T>
HWY_INLINE void finish(const Epilogue& epilogue, Floats sums, int64_t row, int column, int count = kLanes) {
  const int64_t offset = row * epilogue.row_stride + column;
  if (epilogue.bias) sums = hn::Add(sums, load(epilogue.bias + column, count));
  if (epilogue.residual) sums = hn::Add(sums, load(static_cast<const T*>(epilogue.residual) + offset, count));
  store_result(sums, epilogue.activation, epilogue.overflow, static_cast<T*>(epilogue.output) + offset, count);
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
