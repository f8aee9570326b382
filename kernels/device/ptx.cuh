// All of the library's inline PTX. The emulator replaces this header with tests/simt/include/kernels/device/ptx.cuh.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "kernels/device/registers.h"

namespace ws::cuda {

__device__ __forceinline__ std::byte* shared_memory() {
  extern __shared__ __align__(128) std::byte bytes[];
  return bytes;
}

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Global or shared memory, aligned to 16 bytes.
__device__ __forceinline__ Chunk load_chunk(const void* source) {
  const uint4 value = *static_cast<const uint4*>(source);
  return {{value.x, value.y, value.z, value.w}};
}

__device__ __forceinline__ void store_chunk(void* target, const Chunk& chunk) {
  *static_cast<uint4*>(target) = make_uint4(chunk.word[0], chunk.word[1], chunk.word[2], chunk.word[3]);
}

// 16 bytes from global to shared memory; zeros, with no read, unless `valid`.
__device__ __forceinline__ void copy_async(void* shared, const void* global, bool valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
               "l"(__cvta_generic_to_global(global)), "r"(valid ? 16 : 0)
               : "memory");
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most kPending of this thread's committed groups are still under way.
template <int kPending>
__device__ __forceinline__ void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Lane l names row l % 8 of matrix l / 8, and gets word l % 4 of row l / 4 of
// each.
// kTransposed first transposes each matrix of 16-bit values.
template <bool kTransposed = false>
__device__ __forceinline__ Chunk load_matrices(const void* shared_row) {
  Chunk out;
#define WS_LDMATRIX(form)                                                                   \
  asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 {%0, %1, %2, %3}, [%4];"     \
               : "=r"(out.word[0]), "=r"(out.word[1]), "=r"(out.word[2]), "=r"(out.word[3]) \
               : "r"(shared_address(shared_row))                                            \
               : "memory")
  if constexpr (kTransposed) {
    WS_LDMATRIX("x4.trans");
  } else {
    WS_LDMATRIX("x4");
  }
#undef WS_LDMATRIX
  return out;
}

#define WS_MMA(shape_and_types)                                                                                       \
  asm volatile("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                           \
               : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b0), "r"(b1))

// sums[16 x 8] += a[16 x 32 bytes] * b[8 x 32 bytes], by the whole warp. For float the operands are tf32.
template <class T>
__device__ __forceinline__ void mma(float (&sums)[4], const Chunk& a, uint32_t b0, uint32_t b1) {
  if constexpr (std::is_same_v<T, Half>) {
    WS_MMA("m16n8k16.row.col.f32.f16.f16.f32");
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    WS_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  } else {
    WS_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
  }
}

#undef WS_MMA

__device__ __forceinline__ uint32_t round_to_tf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

__device__ __forceinline__ float widen(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

// Rounds to nearest, ties to even. `low` takes the lower address.
template <class T>
__device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
  uint32_t word;
  if constexpr (std::is_same_v<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

}  // namespace ws::cuda
