// Short runs of elements as floats in registers, and the epilogue.
#pragma once

#include <initializer_list>

#include "kernels/core/arithmetic.h"
#include "kernels/core/epilogue.h"
#include "kernels/device/ptx.cuh"

namespace ws::cuda {

// kWidth is 1, for any address, or fills whole chunks at an address aligned to 16 bytes.
template <int kWidth>
struct Values {
  float at[kWidth];
};

inline bool chunk_aligned(std::initializer_list<const void*> pointers) {
  uintptr_t bits = 0;
  for (const void* pointer : pointers) bits |= reinterpret_cast<uintptr_t>(pointer);
  return bits % kChunkBytes == 0;
}

template <int kWidth>
using Width = std::integral_constant<int, kWidth>;

// Calls body(T, Width) with the widest access that rows of `row_elements` at these addresses allow.
template <class Body>
void with_widest_access(DType dtype, int64_t row_elements, std::initializer_list<const void*> pointers, Body&& body) {
  with_float_type(dtype, [&]<class T>(T) {
    if (row_elements % kChunkElements<T> == 0 && chunk_aligned(pointers)) return body(T{}, Width<kChunkElements<T>>{});
    return body(T{}, Width<1>{});
  });
}

__device__ __forceinline__ float widen(float value) { return value; }
__device__ __forceinline__ float widen(BFloat16 value) { return __uint_as_float(uint32_t{value.bits} << 16); }

template <class T>
__device__ __forceinline__ T narrow(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return {static_cast<uint16_t>(narrow_pair<T>(value, 0.0f))};
  }
}

template <class T>
__device__ __forceinline__ float element_of(const Chunk& chunk, int index) {
  if constexpr (std::is_same_v<T, float>) {
    return __uint_as_float(chunk.word[index]);
  } else {
    return widen(T{static_cast<uint16_t>(chunk.word[index / 2] >> (index % 2 * 16))});
  }
}

template <class T>
__device__ __forceinline__ Chunk chunk_of(const float* values) {
  Chunk chunk;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      chunk.word[i] = __float_as_uint(values[i]);
    } else {
      chunk.word[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
    }
  }
  return chunk;
}

template <int kWidth, class T>
__device__ __forceinline__ Values<kWidth> load(const T* source) {
  Values<kWidth> values;
  if constexpr (kWidth == 1) {
    values.at[0] = widen(*source);
  } else {
#pragma unroll
    for (int first = 0; first < kWidth; first += kChunkElements<T>) {
      const Chunk chunk = load_chunk(source + first);
#pragma unroll
      for (int i = 0; i < kChunkElements<T>; ++i) values.at[first + i] = element_of<T>(chunk, i);
    }
  }
  return values;
}

template <int kWidth, class T>
__device__ __forceinline__ void store(const Values<kWidth>& values, T* target) {
  if constexpr (kWidth == 1) {
    *target = narrow<T>(values.at[0]);
  } else {
#pragma unroll
    for (int first = 0; first < kWidth; first += kChunkElements<T>) {
      store_chunk(target + first, chunk_of<T>(values.at + first));
    }
  }
}

template <int kWidth>
__device__ __forceinline__ void add_scaled(Values<kWidth>& sums, const Values<kWidth>& values, float scale = 1.0f) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sums.at[i] += values.at[i] * scale;
}

// Unlike fminf and fmaxf, this keeps NaN.
__device__ __forceinline__ float clamp(float value, float low, float high) { return lesser(greater(value, low), high); }

// Branches once for all the values, which the compiler does not arrange by itself.
template <int kWidth>
__device__ __forceinline__ Values<kWidth> activate(Values<kWidth> values, Activation activation) {
  if (activation == Activation::identity) return values;
  if (activation == Activation::relu || activation == Activation::relu6) {
    const float ceiling = activation == Activation::relu6 ? 6.0f : INFINITY;
#pragma unroll
    for (float& value : values.at) value = clamp(value, 0.0f, ceiling);
  } else if (activation == Activation::hard_swish) {
#pragma unroll
    for (float& value : values.at) value *= clamp(value * (1.0f / 6) + 0.5f, 0.0f, 1.0f);
  } else if (activation == Activation::gelu) {
#pragma unroll
    for (float& value : values.at) value *= 0.5f + 0.5f * erff(value * 0.70710678f);
  } else {
#pragma unroll
    for (float& value : values.at)
      value = __fdividef(activation == Activation::silu ? value : 1.0f, 1.0f + expf(-value));
  }
  return values;
}

__device__ __forceinline__ float activate(float value, Activation activation) {
  return activate(Values<1>{value}, activation).at[0];
}

// Activates and stores. In f16, a sum that is not finite counts as overflow even where the activation would hide it.
template <int kWidth, class T>
__device__ __forceinline__ void store_result(Values<kWidth> sums, Activation activation, int32_t* overflow, T* target) {
  Values<kWidth> values = activate(sums, activation);
  if constexpr (std::is_same_v<T, Half>) {
    bool fits = true;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      fits &= fabsf(sums.at[i]) < INFINITY;
      fits &= fabsf(values.at[i]) <= kHalfMax;
    }
    if (!fits && overflow) {
      atomicExch(overflow, 1);
#pragma unroll
      for (float& value : values.at) value = clamp(value, -kHalfMax, kHalfMax);
    }
  }
  store(values, target);
}

template <class T, int kWidth>
__device__ __forceinline__ void finish(const Epilogue& epilogue, Values<kWidth> sums, int64_t row, int column) {
  const int64_t offset = row * epilogue.row_stride + column;
  if (epilogue.bias) add_scaled(sums, load<kWidth>(epilogue.bias + column));
  if (epilogue.residual) add_scaled(sums, load<kWidth>(static_cast<const T*>(epilogue.residual) + offset));
  store_result(sums, epilogue.activation, epilogue.overflow, static_cast<T*>(epilogue.output) + offset);
}

// Every lane calls it, and every lane gets the result.
template <class Combine>
__device__ __forceinline__ float warp_reduce(float value, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffffu, value, distance));
  }
  return value;
}

__device__ __forceinline__ float warp_sum(float value) {
  return warp_reduce(value, [](float a, float b) { return a + b; });
}

}  // namespace ws::cuda
