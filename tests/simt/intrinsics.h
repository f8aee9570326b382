// CUDA's built-in types, variables and device functions, for a host compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "tests/simt/emulator.h"
#include "tests/simt/warp_operations.h"

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  dim3(unsigned count = 1) : x(count) {}
  unsigned x;
};

struct alignas(8) float2 {
  float x, y;
};

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

using std::isfinite;
using std::isnan;
inline void __syncthreads() { simt::barrier(); }
inline void __trap() { simt::fault("trap"); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(uint64_t{a} * b >> 32); }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(unsigned bits) { return bits == 0 ? 0 : std::countr_zero(bits) + 1; }

namespace simt {

inline int lane() { return static_cast<int>(threadIdx.x % 32); }

template <class T>
ExchangeOperands exchanged(unsigned lanes, T value) {
  if (lanes != 0xffffffffu) fault("the emulator has whole-warp shuffles and votes only");
  ExchangeOperands operands{};
  std::memcpy(&operands.value, &value, sizeof(value));
  join_warp(exchange, &operands);
  return operands;
}

// A source beyond the warp gives the lane its own value.
template <class T>
T shuffle(unsigned lanes, T value, int source) {
  const ExchangeOperands operands = exchanged(lanes, value);
  if (source >= 0 && source < 32) std::memcpy(&value, &operands.all[source], sizeof(value));
  return value;
}

// Fibers switch only at barriers and warp-wide instructions, so any other statement is atomic.
template <class T, class Update>
T atomic(T* address, const Update& update) {
  return check_access("atomic", address, sizeof(T), Space::either) ? std::exchange(*address, update(*address)) : T{};
}

}  // namespace simt

template <class T>
T __shfl_sync(unsigned lanes, T value, int source) {
  return simt::shuffle(lanes, value, source & 31);
}

template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int mask) {
  return simt::shuffle(lanes, value, simt::lane() ^ mask);
}

template <class T>
T __shfl_up_sync(unsigned lanes, T value, int distance) {
  return simt::shuffle(lanes, value, simt::lane() - distance);
}

template <class T>
T __shfl_down_sync(unsigned lanes, T value, int distance) {
  return simt::shuffle(lanes, value, simt::lane() + distance);
}

inline unsigned __ballot_sync(unsigned lanes, bool vote) {
  const simt::ExchangeOperands operands = simt::exchanged(lanes, vote);
  unsigned votes = 0;
  for (int lane = 0; lane < 32; ++lane) votes |= static_cast<unsigned>(operands.all[lane]) << lane;
  return votes;
}

inline void __syncwarp() { __ballot_sync(0xffffffffu, false); }

template <class T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  return simt::atomic(address, [&](T) { return value; });
}

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return simt::atomic(address, [&](T old) { return old + value; });
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return simt::atomic(address, [&](T old) { return std::max(old, value); });
}
