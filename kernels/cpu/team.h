// How the threads of a loop share its tasks, and the threads that a model's loops run on.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace ws::cpu {

inline constexpr int kMaxThreads = 256;

enum class Duty { none, asleep, offered, taken, dismissed };

// A thread's stretch of the tasks. It is one cache line, since a line that changes hands costs as much as a small task.
struct alignas(64) Share {
  int64_t next, end;
  void (*task)(const void* body, int64_t index, int worker);
  const void* body;
  int shares;
  Duty duty;
};

// Does a thread's own stretch, and then helps with the others.
void work_on(Share* shares, int worker);

// Helpers of one thread. They spin for a while after a loop, and then sleep.
class Team {
 public:
  // The calling thread's team. It ends with that thread.
  static Team& of_this_thread();

  Team() = default;
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Starts helpers as needed. Returns the threads that it has, with the caller, up to `threads`.
  int enlist(int threads);
  Share* shares() { return shares_; }
  // Works on the shares of `threads` threads until all are done. It does not wait for a helper that has not begun, so
  // one that sleeps or has lost its core delays nothing.
  void run(int threads);

 private:
  Share shares_[kMaxThreads] = {};
  std::vector<std::thread> helpers_;
};

}  // namespace ws::cpu
