// A host emulator for CUDA kernels: one fiber per thread, one block at a time. It checks indexing, alignment and most
// synchronisation. It says nothing about memory fences, the rounding inside tensor cores, or speed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace simt {

// What the emulated GPU reports and enforces: the least that the library supports, with few multiprocessors so that
// small problems already fill it.
struct Settings {
  int major = 8, minor = 6;
  int multiprocessors = 16;
  size_t max_shared_bytes = 99 << 10;
  size_t memory_bytes = size_t{4} << 30;
  uint32_t schedule_seed = 1;  // Orders blocks, warps and lanes. Every launch advances it.
};

struct Counters {
  int64_t launches = 0, graph_launches = 0, allocations = 0, waits = 0;
  int64_t matrix_load_conflicts = 0;  // Rows of an ldmatrix that share a bank with another row of their matrix.
  int64_t chunk_conflicts = 0;        // The same for other 16-byte accesses to shared memory, eight lanes at a time.
  int64_t warpgroup_products = 0;     // wgmma instructions, counted for each warp.
};

Settings& settings();
Counters& counters();

// Runs `kernel` once for every thread. Returns the first fault, or nothing.
std::string run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& kernel);

// The rest is for code inside a kernel.

inline constexpr int kPoison = 0xff;  // A byte that makes NaN in every float type.

// Notes a fault. The block runs on to its end, so that no fiber has to be unwound.
void fault(const std::string& what);
std::byte* shared_memory();
void barrier();
// Lets other warps run meanwhile. A round in which no wait ends and nobody calls note_progress is a deadlock.
void wait_until(const std::function<bool()>& condition);
void note_progress();

enum class Space { shared, global, either };
// Faults and returns false unless the range is aligned to its size and lies within one allocation.
bool check_access(const char* instruction, const void* address, size_t bytes, Space space);
bool is_device_memory(const void* address, size_t bytes);
bool is_shared_memory(const void* address, size_t bytes);
void note_chunk_access(const void* address);  // For the count of bank conflicts.

// Blocks until all 32 lanes have come with the same operation, which then runs once on their operands.
using WarpOperation = void (*)(void* const* operands);
void join_warp(WarpOperation operation, void* operands);

// The target is poisoned at once, and gets its data only at the wait that covers it.
void copy_async(void* shared, const void* global, bool valid);
void commit_copies();
void wait_copies(int pending_groups);

}  // namespace simt
