// The inline PTX of the Hopper path. The emulator has its own version, under tests/simt/include.
#pragma once

#include "kernels/device/ptx.cuh"
#include "kernels/device/tensor_map.cuh"

namespace ws::cuda {

// A kernel that uses this header is an empty shell in every other architecture's code. The parameter makes the
// condition dependent, so that the body is discarded.
template <class>
inline constexpr bool kCompilesForHopper =
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
    false;
#else
    true;
#endif

// The swizzle is a function of the address, and repeats every 1,024 bytes.
__device__ __forceinline__ std::byte* swizzled_memory() {
  extern __shared__ __align__(1024) std::byte aligned_bytes[];
  return aligned_bytes;
}

// A phase of a barrier ends when `arrivals` threads have arrived and every byte that they announced has landed.
__device__ __forceinline__ void init_barrier(uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ __forceinline__ void arrive_expecting(uint64_t* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes)
               : "memory");
}

// Waits for the end of the phase of this parity. A new barrier is in phase 0, so a wait for parity 1 passes at once.
__device__ __forceinline__ void wait_phase(uint64_t* barrier, int parity) {
  asm volatile(
      "{\n.reg .pred ended;\nAGAIN:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "@!ended bra AGAIN;\n}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

// Shows this thread's earlier writes to shared memory to the tensor cores and the copy engine.
__device__ __forceinline__ void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// One box of a row_map.
__device__ __forceinline__ void copy_box(void* shared, const TensorMap& map, uint64_t* barrier, int first_row) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];" ::"r"(
          shared_address(shared)),
      "l"(&map), "r"(shared_address(barrier)), "r"(0), "r"(first_row)
      : "memory");
}

// One tap of consecutive windows of a window_map.
__device__ __forceinline__ void copy_windows(void* shared, const TensorMap& map, uint64_t* barrier,
                                             const WindowStart& start) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(shared)),
      "l"(&map), "r"(shared_address(barrier)), "r"(start.channel), "r"(start.x), "r"(start.y), "r"(start.image),
      "h"(static_cast<uint16_t>(start.tap_x)), "h"(static_cast<uint16_t>(start.tap_y))
      : "memory");
}

// Comes between a thread's use of registers and a wgmma on them.
__device__ __forceinline__ void fence_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ __forceinline__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until at most kPending of the warp's committed groups are still under way.
template <int kPending>
__device__ __forceinline__ void wait_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving a register's uses across the fence or the wait next to this.
__device__ __forceinline__ void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ __forceinline__ void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

// clang-format off
#define WS_NAMES_16 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WS_NAMES_32 WS_NAMES_16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WS_NAMES_64 WS_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WS_NAMES_128 WS_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WS_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define WS_SUMS_16(i) WS_SUMS_4(i), WS_SUMS_4((i) + 4), WS_SUMS_4((i) + 8), WS_SUMS_4((i) + 12)
#define WS_SUMS_32(i) WS_SUMS_16(i), WS_SUMS_16((i) + 16)
#define WS_SUMS_64(i) WS_SUMS_32(i), WS_SUMS_32((i) + 32)
#define WS_SUMS_128(i) WS_SUMS_64(i), WS_SUMS_64((i) + 64)
#define WS_WGMMA_OF(types, columns, count, operands, ...)                                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." types " {" WS_NAMES_##count "}, " operands ";" \
               : WS_SUMS_##count(0) : __VA_ARGS__ : "memory")
#define WS_WGMMA(columns, count, ...)                                              \
  if constexpr (kCount == (count) && std::is_same_v<T, Half>) {                    \
    WS_WGMMA_OF("f16.f16", columns, count, __VA_ARGS__);                           \
  } else if constexpr (kCount == (count)) {                                        \
    WS_WGMMA_OF("bf16.bf16", columns, count, __VA_ARGS__);                         \
  }
#define WS_LEFT_WORDS "r"(left.word[0]), "r"(left.word[1]), "r"(left.word[2]), "r"(left.word[3])

// Starts sums[64 x 2 kCount] += left[64 x 16] * right[2 kCount x 16], by four warps that each own 16 rows. Both
// operands are matrix descriptors. Sums lie as in mma, one fragment of 8 columns after another.
template <class T, int kCount>
__device__ __forceinline__ void wgmma(float (&sums)[kCount], uint64_t left, uint64_t right) {
  static_assert(kCount == 32 || kCount == 64 || kCount == 128);
  WS_WGMMA(64, 32, "%32, %33, 1, 1, 1, 0, 0", "l"(left), "l"(right))
  WS_WGMMA(128, 64, "%64, %65, 1, 1, 1, 0, 0", "l"(left), "l"(right))
  WS_WGMMA(256, 128, "%128, %129, 1, 1, 1, 0, 0", "l"(left), "l"(right))
}

// The same with the left operand in registers, laid out as for mma. They must not change before the wait.
template <class T, int kCount>
__device__ __forceinline__ void wgmma(float (&sums)[kCount], const Chunk& left, uint64_t right) {
  static_assert(kCount == 16 || kCount == 32 || kCount == 64 || kCount == 128);
  WS_WGMMA(32, 16, "{%16, %17, %18, %19}, %20, 1, 1, 1, 0", WS_LEFT_WORDS, "l"(right))
  WS_WGMMA(64, 32, "{%32, %33, %34, %35}, %36, 1, 1, 1, 0", WS_LEFT_WORDS, "l"(right))
  WS_WGMMA(128, 64, "{%64, %65, %66, %67}, %68, 1, 1, 1, 0", WS_LEFT_WORDS, "l"(right))
  WS_WGMMA(256, 128, "{%128, %129, %130, %131}, %132, 1, 1, 1, 0", WS_LEFT_WORDS, "l"(right))
}
// clang-format on

#undef WS_NAMES_16
#undef WS_NAMES_32
#undef WS_NAMES_64
#undef WS_NAMES_128
#undef WS_SUMS_4
#undef WS_SUMS_16
#undef WS_SUMS_32
#undef WS_SUMS_64
#undef WS_SUMS_128
#undef WS_WGMMA_OF
#undef WS_WGMMA
#undef WS_LEFT_WORDS

// a * b + c on pairs of f16, rounded once.
__device__ __forceinline__ uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

}  // namespace ws::cuda
