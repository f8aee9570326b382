#include "runtime/tensor_run.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

TEST_CASE("a count that nonzero finds plans the top_k after it") {
  using Values = std::vector<double>;
  ModelFile model;
  model.graph.inputs = {{"scores", {GraphInput::kAnySize}, DType::f32}};
  model.graph.nodes = {{"find", "nonzero", {"scores"}, {"places", "count"}},
                       {"measure", "shape", {"places"}, {"k"}, {{"axes", std::vector<int64_t>{0}}}},
                       {"rank", "top_k", {"scores", "k"}, {"best"}}};
  model.graph.outputs = {"best"};
  Context context = make_context(model);
  const auto best_of = [&](const Values& scores) {
    Rig host(cpu_device());
    const View input = host.input(Tensor({4}, scores)), output = host.output(DType::i64, {4});
    const Shape found = run_tensors(context, {&input, 1}, {&output, 1})[0];
    return host.read({output.data, DType::i64, found}).values;
  };
  CHECK(best_of({0, 2, 0, 5}) == Values{3, 1});
  CHECK(best_of({0, 0, 0, 0}).empty());
  CHECK(best_of({1, 2, 2, 5}) == Values{3, 1, 2, 0});
}

}  // namespace
}  // namespace ws::testing
