// The emulator's version of kernels/device/ptx.cuh, found first on the include path.
#pragma once

#include <cuda_runtime.h>

#include "kernels/device/registers.h"
#include "tests/simt/hopper.h"

namespace ws::cuda {

using simt::commit_copies;
using simt::copy_async;
using simt::shared_memory;

inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(static_cast<const std::byte*>(pointer) - shared_memory());
}

inline Chunk load_chunk(const void* source) {
  Chunk chunk{};
  simt::note_chunk_access(source);
  if (simt::check_access("vector load", source, sizeof(chunk), simt::Space::either))
    memcpy(&chunk, source, sizeof(chunk));
  return chunk;
}

inline void store_chunk(void* target, const Chunk& chunk) {
  simt::note_chunk_access(target);
  simt::hopper::note_plain_write(target);
  if (simt::check_access("vector store", target, sizeof(chunk), simt::Space::either))
    memcpy(target, &chunk, sizeof(chunk));
}

template <int kPending>
void wait_copies() {
  simt::wait_copies(kPending);
}

template <bool kTransposed = false>
Chunk load_matrices(const void* shared_row) {
  Chunk chunk{};
  simt::LoadMatricesOperands operands{shared_row, chunk.word};
  simt::join_warp(simt::load_matrices<kTransposed>, &operands);
  return chunk;
}

template <class T>
void mma(float (&sums)[4], const Chunk& a, uint32_t b0, uint32_t b1) {
  simt::MmaOperands operands{sums, a.word, {b0, b1}};
  simt::join_warp(simt::mma<T>, &operands);
}

// To nearest, ties away from zero.
inline uint32_t round_to_tf32(float value) {
  return isnan(value) ? 0x7fffe000u : (__float_as_uint(value) + 0x1000u) & 0xffffe000u;
}

inline float widen(Half value) { return to_float(value); }

template <class T>
uint32_t narrow_pair(float low, float high) {
  return uint32_t{from_float<T>(high).bits} << 16 | from_float<T>(low).bits;
}

}  // namespace ws::cuda
