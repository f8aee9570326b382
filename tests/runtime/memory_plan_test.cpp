#include "runtime/memory_plan.h"

#include <random>

#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("pieces that live at the same time never overlap") {
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    std::vector<Lifetime> lifetimes(1 + random() % 40);
    std::vector<size_t> sizes;
    for (Lifetime& lifetime : lifetimes) {
      lifetime.first = static_cast<int>(random() % 30);
      lifetime.last = lifetime.first + static_cast<int>(random() % 6);
      sizes.push_back(random() % 5000);
    }
    const MemoryPlan plan = plan_memory(lifetimes, sizes);
    int faults = 0;
    for (size_t a = 0; a < sizes.size(); ++a) {
      faults += plan.offsets[a] % 256 != 0 || plan.offsets[a] + sizes[a] > plan.total_bytes;
      for (size_t b = 0; b < a; ++b) {
        faults += lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last &&
                  plan.offsets[a] < plan.offsets[b] + sizes[b] && plan.offsets[b] < plan.offsets[a] + sizes[a];
      }
    }
    CHECK(faults == 0);
  }
}

TEST_CASE("a chain needs room for two of its links") {
  const Lifetime chain[] = {{0, 1}, {1, 2}, {2, 3}, {3, 4}};
  CHECK(plan_memory(chain, {1024, 1024, 1024, 512}).total_bytes == 2048);
}

}  // namespace
}  // namespace ws::testing
