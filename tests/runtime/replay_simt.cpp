#include <utility>

#include "tests/simt/emulator.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

TEST_CASE("a size that keeps coming is replayed from a graph, with one wait and no allocation") {
  Context context = make_context(optimized(small_resnet()));
  const Tensor image = random_tensor({1, 3, 8, 8}, 1);
  const Tensor first = run_model(context, {image})[0];
  run_model(context, {Tensor(image.shape)});
  const simt::Counters before = simt::counters();
  CHECK(run_model(context, {image})[0].values == first.values);
  CHECK(simt::counters().graph_launches == before.graph_launches + 1);
  CHECK(simt::counters().launches == before.launches + 2);  // Only the layout changes at the two ends.
  CHECK(simt::counters().waits == before.waits + 1);
  CHECK(simt::counters().allocations == before.allocations);
}

TEST_CASE("a context survives the GPU running out of memory") {
  Context context = make_context(optimized(small_resnet()));
  const Tensor image = random_tensor({1, 3, 8, 8}, 1);
  const Tensor first = run_model(context, {image})[0];
  const size_t memory_bytes = std::exchange(simt::settings().memory_bytes, 20 << 20);
  CHECK_FAILS(run_model(context, {Tensor({1, 3, 1000, 1000})}), "out of memory");
  simt::settings().memory_bytes = memory_bytes;
  CHECK(run_model(context, {image})[0].values == first.values);
}

}  // namespace
}  // namespace ws::testing
