#include "kernels/cpu/parallel.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using namespace std::chrono_literals;

// Whether each of many loops ran each task once, on a worker within its threads, before it returned.
bool loops_are_right() {
  std::vector<int> visits(40), expected(40);
  std::atomic<int> strays = 0;
  for (int loop = 0; loop < 300; ++loop) {
    const int count = loop * 7 % 41, threads = 1 + loop % 3;
    cpu::parallel_for(threads, count, [&](int64_t index, int worker) {
      strays += worker >= threads;
      ++visits[index];
    });
    for (int index = 0; index < count; ++index) ++expected[index];
    strays += visits != expected;
  }
  return strays == 0;
}

// Two tasks that each wait for the other to begin.
bool helper_takes_part() {
  std::atomic<int> begun = 0, met = 0;
  cpu::parallel_for(2, 2, [&](int64_t, int) {
    ++begun;
    for (int waits = 0; begun < 2 && waits < 5000; ++waits) std::this_thread::sleep_for(1ms);
    met += begun == 2;
  });
  return met == 2;
}

TEST_CASE("a team runs each task once, and its helpers wake from sleep and end with their thread") {
  std::thread([] {
    const cpu::TeamScope scope;
    CHECK(loops_are_right());
    std::this_thread::sleep_for(50ms);
    CHECK(helper_takes_part());
  }).join();
}

TEST_CASE("a forked child gets a team of its own") {
  const cpu::TeamScope scope;
  CHECK(helper_takes_part());
  const pid_t child = fork();
  if (child == 0) _exit(helper_takes_part() && loops_are_right() ? 0 : 1);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace
}  // namespace ws::testing
