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
  const auto best_of = [&](const Values& scores) { return run_model(context, {Tensor({4}, scores)})[0].values; };
  CHECK(best_of({0, 2, 0, 5}) == Values{3, 1});
  CHECK(best_of({0, 0, 0, 0}).empty());
  CHECK(best_of({1, 2, 2, 5}) == Values{3, 1, 2, 0});
}

TEST_CASE("what follows a count takes the memory that it needs, not the most that it could") {
  ModelFile model;
  model.graph.inputs = {{"marks", {GraphInput::kAnySize}, DType::f32}};
  model.graph.nodes = {
      {"find", "nonzero", {"marks"}, {"places", "count"}},
      {"turn", "permute", {"places"}, {"row"}, {{"axes", std::vector<int64_t>{1, 0}}}},
      {"pair", "formula", {"places", "row"}, {"gaps"}, {{"steps", "subtract x0 x1"}, {"type", "f32"}}}};
  model.graph.outputs = {"gaps"};
  Context context = make_context(model, DType::f32, {.memory_limit_bytes = 1 << 20});
  Tensor marks({2000});
  marks[5] = marks[1500] = 1;
  CHECK(run_model(context, {marks})[0].values == std::vector<double>{0, -1495, 1495, 0});
  CHECK_FAILS(run_model(context, {Tensor({2000}, 1)}), "pair: its results need 16000000 bytes");
  CHECK(run_model(context, {marks})[0].shape == Shape{2, 2});
}

}  // namespace
}  // namespace ws::testing
