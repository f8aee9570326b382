#include "kernels/cpu/parallel.h"

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ws::cpu {
namespace {

int thread_number() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

constexpr int kMaxThreads = 256;

enum class Duty { none, offered, taken, dismissed };

// A thread's stretch of the tasks. It is one cache line, since each line that changes hands costs as much as a small
// task.
struct alignas(64) Share {
  int64_t next, end;
  void (*task)(const void*, int64_t, int);
  const void* body;
  int shares;
  Duty duty;
};

// The threads that stand by for this one, which is their first.
thread_local struct {
  Share* shares = nullptr;
  int size = 0;
  bool wanted = false;  // A parallel region was opened for want of them.
} team;

// Gives way after a while, in case the thread that it waits for shares its core.
template <class Ready>
void spin_until(const Ready& ready) {
  constexpr int kSpins = 2000;
  for (int spins = 0; !ready(); spins = std::min(spins + 1, kSpins)) {
    if (spins == kSpins) std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

// A thread that has finished its stretch helps with the others.
void work(Share* shares, int worker) {
  const Share& own = shares[worker];
  for (int i = 0, other = worker; i < own.shares; ++i, other = other + 1 == own.shares ? 0 : other + 1) {
    const std::atomic_ref next(shares[other].next);
    while (next.load(std::memory_order_relaxed) < shares[other].end) {
      if (const int64_t index = next++; index < shares[other].end) own.task(own.body, index, worker);
    }
  }
}

void stand_by(Share* shares, int worker) {
  const std::atomic_ref duty(shares[worker].duty);
  while (true) {
    Duty seen;
    spin_until([&] { return (seen = duty.load(std::memory_order_acquire)) != Duty::none; });
    if (seen == Duty::dismissed) return;
    if (!duty.compare_exchange_strong(seen, Duty::taken)) continue;
    work(shares, worker);
    duty.store(Duty::none, std::memory_order_release);
  }
}

// It does not wait for a thread that has not begun, so one that has lost its core delays nothing.
void lead(Share* shares, int threads) {
  for (int i = 1; i < threads; ++i) std::atomic_ref(shares[i].duty).store(Duty::offered, std::memory_order_release);
  work(shares, 0);
  for (int i = 1; i < threads; ++i) {
    const std::atomic_ref duty(shares[i].duty);
    spin_until([&] {
      Duty seen = duty.load(std::memory_order_acquire);
      return seen == Duty::none || (seen == Duty::offered && duty.compare_exchange_strong(seen, Duty::none));
    });
  }
}

}  // namespace

int default_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

int threads_worth(int threads, int64_t elements) {
  // About 1 and 8 microseconds. Threads that do not stand by may have to be woken.
  return elements < (team.shares ? 1 << 13 : 1 << 16) ? 1 : threads;
}

int64_t range_length(int threads, int64_t count, int64_t item_elements) {
  constexpr int64_t kTaskElements = 1 << 15;  // A few microseconds: well above the cost of handing out a task.
  item_elements = std::clamp<int64_t>(item_elements, 1, kTaskElements);
  const int64_t longest = kTaskElements / item_elements;
  if (count * item_elements <= kTaskElements && threads_worth(threads, count * item_elements) == 1) return longest;
  const int64_t even = std::max(ceil_div(count, round_up(ceil_div(count, longest), threads)), longest / 8);
  return even < 1024 ? even : std::min(longest, round_up(even, 64));  // Single values come in whole cache lines.
}

void run_tasks(int threads, int64_t count, void (*task)(const void*, int64_t, int), const void* body) {
  if (threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) task(body, index, 0);
    return;
  }
  Share own[kMaxThreads];
  Share* const standing = std::exchange(team.shares, nullptr);  // A task has no team.
  Share* const shares = standing ? standing : own;
  threads = std::min(threads, standing ? team.size : kMaxThreads);
  // OpenMP would end the threads that a smaller region leaves out.
  if (standing) threads = static_cast<int>(std::min<int64_t>(threads, count));
  for (int i = 0; i < threads; ++i) {
    Share& share = shares[i];
    share.next = ceil_div(count * i, threads);
    share.end = ceil_div(count * (i + 1), threads);
    share.task = task;
    share.body = body;
    share.shares = threads;
  }
  if (standing) {
    lead(shares, threads);
    team.shares = standing;
    return;
  }
  team.wanted = true;
#pragma omp parallel num_threads(threads)
  work(shares, thread_number());
}

void run_steps(int threads, int64_t count, void (*step)(const void*, int64_t), const void* body) {
  int64_t index = 0;
  for (team.wanted = false; index < count && (!team.wanted || threads == 1 || team.shares); ++index) step(body, index);
  if (index == count) return;
  threads = std::min(threads, kMaxThreads);
  Share shares[kMaxThreads];
  for (int i = 0; i < threads; ++i) shares[i].duty = Duty::none;
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  if (const int worker = thread_number(); worker > 0) {
    stand_by(shares, worker);
  } else {
    team = {shares, threads};
    try {
      for (; index < count; ++index) step(body, index);
    } catch (...) {
      failure = std::current_exception();
    }
    team = {};
    for (int i = 1; i < threads; ++i) std::atomic_ref(shares[i].duty).store(Duty::dismissed, std::memory_order_release);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ws::cpu
