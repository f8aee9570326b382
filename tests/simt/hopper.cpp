#include "tests/simt/hopper.h"

#include <cuda_runtime.h>

#include <array>
#include <deque>
#include <map>

#include "tests/simt/fragments.h"

namespace simt::hopper {
namespace {

constexpr int kLanes = 32, kChunkBytes = 16, kRowBytes = 128, kWarpRows = 16, kDepth = 16;
constexpr uint32_t kPoisonWord = 0xffffffff;

struct BulkCopy {
  unsigned target;
  std::vector<CopiedRow> rows;
};

struct Barrier {
  int arrivals = 0, missing_arrivals = 0, missing_bytes = 0, parity = 0;
  std::vector<BulkCopy> copies;
};

// Memory that a wgmma reads, and what it held at the start. It must hold the same at the wait.
struct Operand {
  const void* address;
  std::array<uint16_t, 8> values;
};

// The registers hold poison while products are under way, and the true sums are here.
struct Accumulator {
  float* registers[kLanes];
  int columns = 0, last_group = 0;
  std::vector<float> sums;  // [row][column]

  template <class Body>
  void for_each(const Body& body) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int index = 0; index < columns / 2; ++index) {
        const Place place = warpgroup_sum_element(lane, index);
        body(registers[lane][index], sums[place.row * columns + place.column]);
      }
    }
  }
};

struct Product {
  int group;
  std::vector<Operand> operands;
};

struct Warp {
  bool fenced = false;
  int committed_groups = 0, started = 0;
  std::deque<Product> products;
  std::map<float*, Accumulator> accumulators;
};

struct BlockState {
  std::map<const uint64_t*, Barrier> barriers;
  std::map<unsigned, Warp> warps;
  std::map<unsigned, std::vector<unsigned>> unfenced_by_thread;
  std::vector<bool> unfenced;  // For each chunk of shared memory.
};

BlockState state;

Warp& this_warp() { return state.warps[threadIdx.x / kLanes]; }

unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(static_cast<const std::byte*>(pointer) - shared_memory());
}

Barrier& barrier_at(const uint64_t* address) {
  if (!state.barriers.contains(address)) fault("an mbarrier is used before its init");
  return state.barriers[address];
}

void end_phase_if_complete(Barrier& barrier) {
  note_progress();
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  barrier.missing_arrivals = barrier.arrivals;
  barrier.parity ^= 1;
}

void land_copies(Barrier& barrier) {
  for (const BulkCopy& copy : std::exchange(barrier.copies, {})) {
    unsigned address = copy.target;
    for (const CopiedRow& row : copy.rows) {
      std::byte bytes[kRowBytes] = {};
      std::copy_n(row.source, row.bytes, bytes);
      for (int offset = 0; offset < kRowBytes; offset += kChunkBytes, address += kChunkBytes) {
        std::memcpy(shared_memory() + swizzled_address(address), bytes + offset, kChunkBytes);
      }
    }
    barrier.missing_bytes -= static_cast<int>(address - copy.target);
    end_phase_if_complete(barrier);
  }
}

const float* values_of(bool bfloat) {
  static const std::vector<float> table = [] {
    std::vector<float> values(2 << 16);
    for (unsigned bits = 0; bits < 1 << 16; ++bits) {
      values[bits] = ws::to_float(ws::Half{static_cast<uint16_t>(bits)});
      values[bits + (1 << 16)] = ws::to_float(ws::BFloat16{static_cast<uint16_t>(bits)});
    }
    return values;
  }();
  return table.data() + (bfloat ? 1 << 16 : 0);
}

const Operand& read_operand(Product& product, const void* address) {
  Operand& operand = product.operands.emplace_back(Operand{address});
  std::memcpy(operand.values.data(), address, kChunkBytes);
  return operand;
}

// Calls put(row, depth, bits).
template <class Put>
void read_matrix(Product& product, uint64_t descriptor, int first_row, int rows, const Put& put) {
  if (descriptor >> 46 != 1 << 16) return fault("the emulator has descriptors with the 128-byte swizzle only");
  if ((descriptor & 0x3fff) * kChunkBytes % 1024 > kRowBytes - 2 * kChunkBytes) {
    return fault("a wgmma operand does not start in the first row of the swizzle");
  }
  for (int chunk = 0; chunk < 2; ++chunk) {
    for (int row = 0; row < rows; ++row) {
      const unsigned address = described_address(descriptor, first_row + row, chunk);
      if (!check_access("wgmma", shared_memory() + address, kChunkBytes, Space::shared)) return;
      if (state.unfenced[address / kChunkBytes]) fault("wgmma reads a plain write without fence.proxy.async");
      const Operand& operand = read_operand(product, shared_memory() + address);
      for (int i = 0; i < 8; ++i) put(row, chunk * 8 + i, operand.values[i]);
    }
  }
}

Accumulator& accumulator_for(Warp& warp, void* const* lanes) {
  const auto& first = *static_cast<ProductOperands*>(lanes[0]);
  Accumulator& accumulator = warp.accumulators[first.sums];
  if (accumulator.sums.empty()) {
    accumulator.columns = first.columns;
    accumulator.sums.resize(size_t{kWarpRows} * first.columns);
    for (int lane = 0; lane < kLanes; ++lane) {
      accumulator.registers[lane] = static_cast<ProductOperands*>(lanes[lane])->sums;
    }
    accumulator.for_each([](float& held, float& sum) { sum = std::exchange(held, __uint_as_float(kPoisonWord)); });
  }
  accumulator.last_group = warp.committed_groups;
  return accumulator;
}

void start_in_warp(void* const* lanes) {
  const auto& first = *static_cast<ProductOperands*>(lanes[0]);
  Warp& warp = this_warp();
  if (settings().major != 9) fault("wgmma on a GPU that is not a Hopper");
  if (!warp.fenced) fault("wgmma without wgmma.fence");
  ++warp.started, ++counters().warpgroup_products;
  Product& product = warp.products.emplace_back(Product{warp.committed_groups});
  product.operands.reserve(2 * first.columns + kLanes);
  const float* value = values_of(first.bfloat);
  float left[kWarpRows][kDepth] = {}, right[kDepth][256] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto& mine = *static_cast<ProductOperands*>(lanes[lane]);
    if (mine.left != first.left || mine.right != first.right) fault("the lanes of a wgmma differ in a descriptor");
    if (!mine.left_words) continue;
    const Operand& operand = read_operand(product, mine.left_words);
    for (int i = 0; i < 8; ++i) {
      const Place place = left_word(lane, i / 2);
      left[place.row][2 * place.column + i % 2] = value[operand.values[i]];
    }
  }
  if (!first.left_words) {
    read_matrix(product, first.left, static_cast<int>(threadIdx.x / kLanes % 4) * kWarpRows, kWarpRows,
                [&](int row, int depth, uint16_t bits) { left[row][depth] = value[bits]; });
  }
  read_matrix(product, first.right, 0, first.columns,
              [&](int column, int depth, uint16_t bits) { right[depth][column] = value[bits]; });
  float* sums = accumulator_for(warp, lanes).sums.data();
  for (int row = 0; row < kWarpRows; ++row, sums += first.columns) {
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int column = 0; column < first.columns; ++column) sums[column] += left[row][depth] * right[depth][column];
    }
  }
}

void wait_in_warp(void* const* lanes) {
  Warp& warp = this_warp();
  const int first_pending = warp.committed_groups - *static_cast<int*>(lanes[0]);
  for (; !warp.products.empty() && warp.products.front().group < first_pending; warp.products.pop_front()) {
    for (const Operand& operand : warp.products.front().operands) {
      if (std::memcmp(operand.address, operand.values.data(), kChunkBytes) != 0) {
        fault("an operand of wgmma changed before its wait");
      }
    }
  }
  for (auto entry = warp.accumulators.begin(); entry != warp.accumulators.end();) {
    if (entry->second.last_group >= first_pending) {
      ++entry;
      continue;
    }
    entry->second.for_each([](float& held, float& sum) {
      if (__float_as_uint(std::exchange(held, sum)) != kPoisonWord) fault("sums of wgmma were written before its wait");
    });
    entry = warp.accumulators.erase(entry);
    warp.fenced = false;
  }
}

}  // namespace

void begin_block(size_t shared_bytes) {
  state = {};
  state.unfenced.resize(shared_bytes / kChunkBytes);
}

void end_block() {
  for (const auto& [address, barrier] : state.barriers) {
    if (!barrier.copies.empty()) fault("a block ended with a bulk copy still under way");
  }
  for (const auto& [index, warp] : state.warps) {
    if (!warp.products.empty()) fault("a warp ended with a wgmma still under way");
    const auto next = state.warps.find(index / 4 * 4 + (index + 1) % 4);
    if (next == state.warps.end() || next->second.started != warp.started) {
      fault("the four warps of a warpgroup did not all start the same wgmma");
    }
  }
}

void note_plain_write(const void* address) {
  if (settings().major != 9 || !is_shared_memory(address, kChunkBytes)) return;
  const unsigned chunk = shared_address(address) / kChunkBytes;
  state.unfenced[chunk] = true;
  state.unfenced_by_thread[threadIdx.x].push_back(chunk);
}

void fence_async_proxy() {
  for (const unsigned chunk : std::exchange(state.unfenced_by_thread[threadIdx.x], {})) state.unfenced[chunk] = false;
}

void init_barrier(uint64_t* barrier, int arrivals) {
  if (check_access("mbarrier", barrier, sizeof(*barrier), Space::shared))
    state.barriers[barrier] = {arrivals, arrivals};
}

void arrive_expecting(uint64_t* address, int bytes) {
  Barrier& barrier = barrier_at(address);
  if (--barrier.missing_arrivals < 0) fault("too many arrivals in one phase of an mbarrier");
  barrier.missing_bytes += bytes;
  end_phase_if_complete(barrier);
}

void wait_phase(uint64_t* address, int parity) {
  Barrier& barrier = barrier_at(address);
  wait_until([&] {
    if (barrier.parity == parity) land_copies(barrier);
    return barrier.parity != parity;
  });
}

void bulk_copy(void* shared, std::vector<CopiedRow> rows, uint64_t* barrier) {
  const size_t bytes = rows.size() * kRowBytes;
  if (!is_shared_memory(shared, bytes)) return fault("bulk copy out of bounds");
  if (shared_address(shared) % 1024 != 0) return fault("misaligned target of a swizzled bulk copy");
  for (const CopiedRow& row : rows) {
    if (row.bytes > 0 && !is_device_memory(row.source, row.bytes)) return fault("bulk copy out of bounds");
  }
  std::memset(shared, kPoison, bytes);
  barrier_at(barrier).copies.push_back({shared_address(shared), std::move(rows)});
  note_progress();
}

void fence_products() {
  join_warp([](void* const*) { this_warp().fenced = true; }, nullptr);
}

void start_product(ProductOperands operands) { join_warp(start_in_warp, &operands); }

void commit_products() {
  join_warp([](void* const*) { ++this_warp().committed_groups; }, nullptr);
}

void wait_products(int pending_groups) { join_warp(wait_in_warp, &pending_groups); }

}  // namespace simt::hopper
