// Integer helpers for host and device code.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define WS_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define WS_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace ws {

template <class A, class B>
WS_HOST_DEVICE constexpr A ceil_div(A value, B divisor) {
  return static_cast<A>((value + static_cast<A>(divisor) - 1) / static_cast<A>(divisor));
}

template <class A, class B>
WS_HOST_DEVICE constexpr A round_up(A value, B multiple) {
  return ceil_div(value, multiple) * static_cast<A>(multiple);
}

// std::min and std::max are not callable from device code.
template <class T>
WS_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WS_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace ws
