// The first lanes of a vector, for loops that move many vectors of one length. Compiled once for each Highway target.
#if defined(WS_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WS_CPU_LANES_INL_H
#undef WS_CPU_LANES_INL_H
#else
#define WS_CPU_LANES_INL_H
#endif

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// As load and store with a count, but without their branch where a mask is free.
class FirstLanes {
 public:
  explicit FirstLanes(int count) : count_(std::clamp(count, 0, kLanes)), mask_(hn::FirstN(Tag(), count_)) {}

  template <class T>
  HWY_INLINE Floats read(const T* source) const {
    if constexpr (kMasked<T>) {
      return hn::MaskedLoad(mask_, Tag(), source);
    } else {
      return load(source, count_);
    }
  }

  template <class T>
  HWY_INLINE void write(Floats values, T* target) const {
    if constexpr (kMasked<T>) {
      hn::BlendedStore(values, mask_, Tag(), target);
    } else {
      store(values, target, count_);
    }
  }

 private:
  template <class T>
  static constexpr bool kMasked = std::is_same_v<T, float>&& kLanes > 1 && !HWY_MEM_OPS_MIGHT_FAULT;

  int count_;
  hn::Mask<Tag> mask_;
};

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
