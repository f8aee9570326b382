#pragma once

#include <cstdint>

namespace ws::cpu {

// Whether a map may be as far away as main memory.
inline bool worth_fetching(int64_t bytes) { return bytes > 4 << 20; }

// Fetches what a stream will reach soon after these bytes, for kernels whose short, interleaved runs defeat the
// hardware's prefetcher. Nothing is dereferenced, so the bytes may lie anywhere.
inline void fetch_ahead(const void* stream, int64_t bytes) {
  constexpr int kCacheLine = 64, kDistance = 4096;
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(stream) + kDistance + byte, 0, 2);
  }
}

}  // namespace ws::cpu
