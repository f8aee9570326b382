#include <algorithm>

#include "tests/support/models.h"

namespace ws::testing {
namespace {

std::vector<std::string> ops_of(const ModelFile& model) {
  std::vector<std::string> ops(model.graph.nodes.size());
  std::transform(model.graph.nodes.begin(), model.graph.nodes.end(), ops.begin(),
                 [](const Node& node) { return node.op; });
  return ops;
}

TEST_CASE("an optimised ResNet is convolutions and one pooling") {
  const std::vector<std::string> ops = ops_of(optimized(small_resnet()));
  CHECK(std::count(ops.begin(), ops.end(), "conv") == 20);
  CHECK(ops.size() == 21);
}

TEST_CASE("a value with another reader is not fused away, and dead nodes go") {
  ModelFile model = small_resnet();
  model.graph.outputs = {"conv1", "stem"};
  const ModelFile result = optimized(model);
  CHECK(ops_of(result) == std::vector<std::string>{"conv", "batch_norm"});
  Context before = make_context(model), after = make_context(result);
  const Tensor image = random_tensor({1, 3, 9, 9}, 1);
  const Tensors expected = run_model(before, {image}), actual = run_model(after, {image});
  for (size_t i = 0; i < 2; ++i) CHECK(relative_error(actual[i], expected[i]) == 0);
}

TEST_CASE("nothing is fused across an activation, and a convolution's own input can be its residual") {
  ModelFile model;
  model.add_tensor("w", {8, 8, 3, 3}, random_tensor({8, 8, 3, 3}, 1).floats());
  const auto conv = [](const char* name, const char* input) {
    return Node{name,
                "conv",
                {input},
                {name},
                {{"strides", std::vector<int64_t>(2, 1)}, {"pads", std::vector<int64_t>(4, 1)}},
                {{"weight", "w"}}};
  };
  model.graph = {{{"x", {1, 8, 6, 6}}},
                 {conv("a", "x"),
                  {"b", "activation", {"a"}, {"b"}, {{"activation", "relu"}}},
                  {"c", "add", {"b", "x"}, {"c"}},
                  conv("d", "c"),
                  {"e", "add", {"c", "d"}, {"e"}}},
                 {"e"}};
  CHECK(ops_of(optimized(model)) == std::vector<std::string>{"conv", "add", "conv"});
  Context context = make_context(optimized(model));
  const Tensor input = random_tensor({1, 8, 6, 6}, 2);
  CHECK(relative_error(run_model(context, {input})[0], run_reference(model, input)) <= tolerance(DType::f32));
}

}  // namespace
}  // namespace ws::testing
