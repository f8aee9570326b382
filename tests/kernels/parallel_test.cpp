#include "kernels/cpu/parallel.h"

#include <atomic>

#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("loops within a sequence run each task once, before the next step") {
  for (const int team : {1, 2, 5}) {
    std::vector<int> visits(40), expected(40);
    std::atomic<int> strays = 0;
    cpu::in_sequence(team, 300, [&](int64_t step) {
      const int count = static_cast<int>(step * 7 % 41), threads = 1 + static_cast<int>(step % 3);
      cpu::parallel_for(threads, count, [&](int64_t index, int worker) {
        strays += worker >= threads;
        cpu::parallel_for(1, 1, [&](int64_t, int) { ++visits[index]; });
      });
      for (int index = 0; index < count; ++index) ++expected[index];
      strays += visits != expected;
    });
    CHECK(strays == 0);
    CHECK(expected[0] > 0);
  }
}

TEST_CASE("an error leaves a sequence, and its threads go") {
  int steps = 0;
  const auto step = [&](int64_t index) {
    cpu::parallel_for(2, 2, [](int64_t, int) {});
    require(index < 3, "step {}", index);
    ++steps;
  };
  CHECK_FAILS(cpu::in_sequence(2, 9, step), "step 3");
  cpu::in_sequence(2, 3, step);
  CHECK(steps == 6);
}

}  // namespace
}  // namespace ws::testing
