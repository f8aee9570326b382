#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/core/arithmetic.h"

namespace ws::cpu {

int default_threads();

void run_tasks(int threads, int64_t count, void (*task)(const void* body, int64_t index, int worker), const void* body);

// Calls body(index, worker) for each index below `count`, with worker < threads. The body must not throw. Each thread
// starts on its own stretch of the indices, so that from call to call it meets the data that it has in its cache.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  run_tasks(
      threads, count,
      [](const void* erased, int64_t index, int worker) { (*static_cast<const Body*>(erased))(index, worker); }, &body);
}

// While it lives, this thread's loops run on helpers of its own, which answer in a fraction of a microsecond and are
// not waited for when they have no core. That suits the many short loops of a model. Other loops are OpenMP regions,
// and so share their threads with a host such as PyTorch.
class TeamScope {
 public:
  TeamScope();
  ~TeamScope();
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;

 private:
  bool outer_;
};

// How many of `threads` repay their start on work that takes as long as touching `elements` values.
int threads_worth(int threads, int64_t elements);
// The length of the ranges that parallel_ranges makes.
int64_t range_length(int threads, int64_t count, int64_t item_elements);

// Calls body(first, last) on ranges that cover `count` items, each touching about `item_elements` values.
template <class Body>
void parallel_ranges(int threads, int64_t count, int64_t item_elements, const Body& body) {
  const int64_t grain = range_length(threads, count, item_elements);
  parallel_for(threads, ceil_div(count, grain),
               [&](int64_t task, int) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

}  // namespace ws::cpu
