// Runs the threads of a block as fibers. Each warp runs as far as it can before the next one starts, in a shuffled
// order, which is the schedule most likely to expose a missing barrier.
#include <cuda_runtime.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "tests/simt/emulator.h"
#include "tests/simt/hopper.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace simt {
namespace {

namespace context = boost::context;

constexpr int kWarpSize = 32;
constexpr size_t kCopyBytes = 16;

// Stacks are kept for the life of the program: mapping them would cost more than most blocks do.
struct KeptStack {
  size_t index;

  context::stack_context allocate() const {
    static std::vector<context::stack_context> stacks;
    while (stacks.size() <= index) stacks.push_back(context::protected_fixedsize_stack(128 << 10).allocate());
    // Staggered, or the tops of all stacks would fall into the same cache sets.
    context::stack_context stack = stacks[index];
    stack.sp = static_cast<char*>(stack.sp) - index % 16 * 256;
    return stack;
  }
  void deallocate(context::stack_context&) const {}
};

struct PendingCopy {
  void* target;
  const void* source;  // Null for zeros.
  int group;
};

enum class State { ready, at_warp_operation, at_barrier, polling, done };

struct Thread {
  context::fiber fiber, scheduler;
  State state = State::done;
  WarpOperation operation = nullptr;
  void* operands = nullptr;
  std::deque<PendingCopy> copies;
  int committed_groups = 0;
  std::vector<uintptr_t> shared_chunks;  // The 16-byte accesses since the thread last paused.
};

struct Block {
  std::vector<Thread> threads;
  std::byte* shared = nullptr;
  size_t shared_bytes = 0;
  std::minstd_rand random;
  std::string fault;
  bool progressed = false;
};

Block* block = nullptr;

Thread& this_thread() { return block->threads[threadIdx.x]; }

void pause(State state) {
  Thread& thread = this_thread();
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

// Eight lanes at a time make their 16-byte accesses. Lanes that made equally many are taken to have run together.
void count_bank_conflicts(Thread* lanes) {
  for (Thread* first = lanes; first < lanes + kWarpSize; first += 8) {
    const size_t count = first->shared_chunks.size();
    const bool together =
        std::all_of(first, first + 8, [&](Thread& lane) { return lane.shared_chunks.size() == count; });
    for (size_t access = 0; together && access < count; ++access) {
      uintptr_t in_banks[8] = {};
      for (Thread* lane = first; lane < first + 8; ++lane) {
        const uintptr_t chunk = lane->shared_chunks[access], other = std::exchange(in_banks[chunk % 8], chunk);
        counters().chunk_conflicts += other != 0 && other != chunk;
      }
    }
    for (Thread* lane = first; lane < first + 8; ++lane) lane->shared_chunks.clear();
  }
}

// Returns when every lane has ended, or waits for another warp.
void run_warp(unsigned first) {
  Thread* lanes = block->threads.data() + first;
  for (;;) {
    const unsigned order = block->random() % kWarpSize;
    for (unsigned i = 0; i < kWarpSize; ++i) {
      Thread& lane = lanes[i ^ order];
      if (lane.state != State::ready) continue;
      threadIdx.x = first + (i ^ order);
      lane.fiber = std::move(lane.fiber).resume();
    }
    count_bank_conflicts(lanes);
    if (std::any_of(lanes, lanes + kWarpSize, [](Thread& lane) { return lane.state == State::polling; })) return;
    void* operands[kWarpSize];
    int joined = 0;
    bool same = true;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if (lanes[lane].state != State::at_warp_operation) continue;
      operands[joined++] = lanes[lane].operands;
      same = same && lanes[lane].operation == lanes[0].operation;
      lanes[lane].state = State::ready;
    }
    if (joined == 0) return;
    if (joined == kWarpSize && same) {
      lanes[0].operation(operands);
    } else {
      fault("the lanes of a warp did not all reach the same warp-wide instruction");
    }
  }
}

bool wake(State state) {
  bool any = false;
  for (Thread& thread : block->threads) {
    if (thread.state == state) thread.state = State::ready, any = true;
  }
  return any;
}

void run_block(const std::function<void()>& kernel) {
  std::memset(block->shared, kPoison, block->shared_bytes);
  hopper::begin_block(block->shared_bytes);
  for (size_t index = 0; index < block->threads.size(); ++index) {
    Thread& thread = block->threads[index];
    thread.state = State::ready;
    thread.copies.clear();
    thread.fiber = context::fiber(std::allocator_arg, KeptStack{index}, [&](context::fiber&& scheduler) {
      thread.scheduler = std::move(scheduler);
      kernel();
      if (!thread.copies.empty()) fault("a thread ended with a cp.async still under way");
      thread.state = State::done;
      return std::move(thread.scheduler);
    });
  }
  std::vector<unsigned> warps(block->threads.size() / kWarpSize);
  std::iota(warps.begin(), warps.end(), 0);
  for (bool running = true; running;) {
    std::shuffle(warps.begin(), warps.end(), block->random);
    block->progressed = false;
    for (const unsigned warp : warps) run_warp(warp * kWarpSize);
    const bool polling = wake(State::polling);
    if (polling && !block->progressed) fault("deadlock: threads wait for a phase of an mbarrier that never ends");
    running = polling || wake(State::at_barrier);
  }
  hopper::end_block();
}

}  // namespace

std::string run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& kernel) {
  if (threads % kWarpSize != 0) return "the emulator runs whole warps only";
  // Of the exact size, so that AddressSanitizer sees a plain access beyond it.
  const auto release = [](std::byte* bytes) { operator delete(bytes, std::align_val_t(1024)); };
  const std::unique_ptr<std::byte, decltype(release)> shared(
      static_cast<std::byte*>(operator new(shared_bytes, std::align_val_t(1024))), release);
  Block state{std::vector<Thread>(threads), shared.get(), shared_bytes, std::minstd_rand(settings().schedule_seed++)};
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), state.random);
  block = &state;
  gridDim = dim3(blocks);
  blockDim = dim3(threads);
  for (const unsigned index : order) {
    blockIdx.x = index;
    run_block(kernel);
    if (!state.fault.empty()) break;
  }
  block = nullptr;
  return state.fault;
}

void fault(const std::string& what) {
  if (block->fault.empty()) block->fault = fmt::format("{} (block {}, thread {})", what, blockIdx.x, threadIdx.x);
}

std::byte* shared_memory() { return block->shared; }

void barrier() { pause(State::at_barrier); }

void wait_until(const std::function<bool()>& condition) {
  while (block->fault.empty() && !condition()) pause(State::polling);
  note_progress();
}

void note_progress() { block->progressed = true; }

void note_chunk_access(const void* address) {
  if (is_shared_memory(address, kCopyBytes)) {
    this_thread().shared_chunks.push_back(reinterpret_cast<uintptr_t>(address) / kCopyBytes);
  }
}

bool is_shared_memory(const void* address, size_t bytes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(block->shared);
  return offset < block->shared_bytes && bytes <= block->shared_bytes - offset;
}

void join_warp(WarpOperation operation, void* operands) {
  this_thread().operation = operation;
  this_thread().operands = operands;
  pause(State::at_warp_operation);
}

bool check_access(const char* instruction, const void* address, size_t bytes, Space space) {
  const bool in_shared = is_shared_memory(address, bytes);
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) {
    fault(fmt::format("misaligned {} of {} bytes", instruction, bytes));
  } else if (in_shared ? space == Space::global : space == Space::shared || !is_device_memory(address, bytes)) {
    fault(fmt::format("{} out of bounds", instruction));
  } else {
    return true;
  }
  return false;
}

void copy_async(void* shared, const void* global, bool valid) {
  if (!check_access("cp.async", shared, kCopyBytes, Space::shared)) return;
  if (valid && !check_access("cp.async", global, kCopyBytes, Space::global)) return;
  note_chunk_access(shared);
  std::memset(shared, kPoison, kCopyBytes);
  this_thread().copies.push_back({shared, valid ? global : nullptr, this_thread().committed_groups});
}

void commit_copies() { ++this_thread().committed_groups; }

void wait_copies(int pending_groups) {
  Thread& thread = this_thread();
  for (; !thread.copies.empty() && thread.copies.front().group < thread.committed_groups - pending_groups;
       thread.copies.pop_front()) {
    const PendingCopy& copy = thread.copies.front();
    copy.source ? std::memcpy(copy.target, copy.source, kCopyBytes) : std::memset(copy.target, 0, kCopyBytes);
    hopper::note_plain_write(copy.target);
  }
}

}  // namespace simt
