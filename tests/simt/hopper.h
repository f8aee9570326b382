// Hopper's asynchronous instructions. Each takes effect as late as it may, and poisons its target until then.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

struct CUtensorMap;

namespace simt::hopper {

// For the scheduler.
void begin_block(size_t shared_bytes);
void end_block();
// A 16-byte store, which wgmma may not read before the thread's next fence_async_proxy.
void note_plain_write(const void* address);

void init_barrier(uint64_t* barrier, int arrivals);
void arrive_expecting(uint64_t* barrier, int bytes);
void wait_phase(uint64_t* barrier, int parity);
void fence_async_proxy();

// The 128 bytes of one row of a bulk copy: `bytes` from `source`, then zeros.
struct CopiedRow {
  const std::byte* source;
  size_t bytes;
};

std::vector<CopiedRow> box_rows(const CUtensorMap& map, int first_row);
// `start` is (channel, x, y, image), and `tap` (x, y).
std::vector<CopiedRow> window_rows(const CUtensorMap& map, const int (&start)[4], const int (&tap)[2]);
// The rows land when a thread waits for the barrier.
void bulk_copy(void* shared, std::vector<CopiedRow> rows, uint64_t* barrier);

struct ProductOperands {
  bool bfloat;
  int columns;
  float* sums;
  const uint32_t* left_words;  // Null if the left operand has a descriptor.
  uint64_t left, right;
};

void fence_products();
void start_product(ProductOperands operands);
void commit_products();
void wait_products(int pending_groups);

}  // namespace simt::hopper
