// The emulator's version of kernels/device/ptx_sm90.cuh, found first on the include path.
#pragma once

#include "kernels/device/ptx.cuh"
#include "kernels/device/tensor_map.cuh"

namespace ws::cuda {

template <class>
inline constexpr bool kCompilesForHopper = true;

using simt::hopper::arrive_expecting;
using simt::hopper::commit_products;
using simt::hopper::fence_async_proxy;
using simt::hopper::fence_products;
using simt::hopper::init_barrier;
using simt::hopper::wait_phase;

inline std::byte* swizzled_memory() { return shared_memory(); }
inline void arrive(uint64_t* barrier) { arrive_expecting(barrier, 0); }

inline void copy_box(void* shared, const TensorMap& map, uint64_t* barrier, int first_row) {
  simt::hopper::bulk_copy(shared, simt::hopper::box_rows(map, first_row), barrier);
}

inline void copy_windows(void* shared, const TensorMap& map, uint64_t* barrier, const WindowStart& start) {
  simt::hopper::bulk_copy(
      shared,
      simt::hopper::window_rows(map, {start.channel, start.x, start.y, start.image}, {start.tap_x, start.tap_y}),
      barrier);
}

template <int kPending>
void wait_products() {
  simt::hopper::wait_products(kPending);
}

inline void pin(float&) {}
inline void pin(uint32_t&) {}

template <class T, int kCount>
void wgmma(float (&sums)[kCount], uint64_t left, uint64_t right) {
  simt::hopper::start_product({std::is_same_v<T, BFloat16>, 2 * kCount, sums, nullptr, left, right});
}

template <class T, int kCount>
void wgmma(float (&sums)[kCount], const Chunk& left, uint64_t right) {
  simt::hopper::start_product({std::is_same_v<T, BFloat16>, 2 * kCount, sums, left.word, 0, right});
}

// The product is exact in f32. The sum is rounded twice, which differs from once only next to a tie.
inline uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c) {
  const auto half = [&](int shift) {
    const auto of = [&](uint32_t word) { return to_float(Half{static_cast<uint16_t>(word >> shift)}); };
    return of(a) * of(b) + of(c);
  };
  return narrow_pair<Half>(half(0), half(16));
}

}  // namespace ws::cuda
