#include "kernels/cpu/parallel.h"

#include <utility>

#include "kernels/cpu/team.h"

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

thread_local bool in_team_scope = false;

void share_out(Share* shares, int threads, int64_t count, void (*task)(const void*, int64_t, int), const void* body) {
  for (int i = 0; i < threads; ++i) {
    Share& share = shares[i];
    share.next = ceil_div(count * i, threads);
    share.end = ceil_div(count * (i + 1), threads);
    share.task = task;
    share.body = body;
    share.shares = threads;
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

TeamScope::TeamScope() : outer_(std::exchange(in_team_scope, true)) {}
TeamScope::~TeamScope() { in_team_scope = outer_; }

int threads_worth(int threads, int64_t elements) {
  // About 1 and 8 microseconds. An OpenMP region may have to wait for its threads to wake.
  return elements < (in_team_scope ? 1 << 13 : 1 << 16) ? 1 : threads;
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
  threads = std::min(threads, kMaxThreads);
  if (in_team_scope) {
    Team& team = Team::of_this_thread();
    threads = team.enlist(static_cast<int>(std::min<int64_t>(threads, count)));
    share_out(team.shares(), threads, count, task, body);
    in_team_scope = false;  // The team is busy, should a task have a loop of its own.
    team.run(threads);
    in_team_scope = true;
    return;
  }
  Share shares[kMaxThreads];
  share_out(shares, threads, count, task, body);
#pragma omp parallel num_threads(threads)
  work_on(shares, thread_number());
}

}  // namespace ws::cpu
