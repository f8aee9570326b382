// The layers that no backbone uses: each passes its attributes and inputs on to its kernel.
#include "tests/reference/resize.h"
#include "tests/reference/retrieval.h"
#include "tests/support/conv_call.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

using Integers = std::vector<int64_t>;
using reference::channels_first;

// The inputs are channels last, as the references take them.
Tensor run_node(Node node, const Tensors& maps, ModelFile model = {}) {
  Tensors inputs;
  for (const Tensor& map : maps) {
    node.inputs.push_back(std::to_string(inputs.size()));
    model.graph.inputs.push_back({node.inputs.back(), Integers(4, GraphInput::kAnySize)});
    inputs.push_back(channels_first(map));
  }
  model.graph.outputs = node.outputs = {"result"};
  model.graph.nodes = {node};
  Context context = make_context(model);
  return run_model(context, inputs)[0];
}

TEST_CASE("the deform_conv layer") {
  const reference::Conv conv = seeded_conv(
      {"", {1, 7, 8, 8}, 4, {{{3, 2, 1, 1, 0}, {3, 1, 2, 2, 3}}, 2, Activation::sigmoid}, true, true, 2}, DType::f32);
  ModelFile model;
  model.add_tensor("w", conv.weight.shape, conv.weight.floats());
  model.add_tensor("b", conv.bias.shape, conv.bias.floats());
  const Node node{.op = "deform_conv",
                  .attributes = {{"strides", Integers{2, 1}},
                                 {"dilations", Integers{1, 2}},
                                 {"pads", Integers{1, 2, 0, 3}},
                                 {"groups", 2},
                                 {"mask", 1},
                                 {"residual", 1},
                                 {"activation", "sigmoid"}},
                  .weights = {{"weight", "w"}, {"bias", "b"}}};
  CHECK(relative_error(run_node(node, {conv.input, conv.offsets, conv.mask, conv.residual}, model),
                       channels_first(conv.output())) <= tolerance(DType::f32));
}

TEST_CASE("the layers without weights") {
  const Tensor a = random_tensor({2, 3, 4, 5}, 1), b = random_tensor(a.shape, 2);
  const auto agrees = [](const Tensor& actual, const Tensor& expected) {
    return relative_error(actual, expected) <= tolerance(DType::f32);
  };
  CHECK(agrees(run_node({.op = "subtract"}, {a, b}),
               channels_first(reference::elementwise(a, {}, {}, '-', b, "identity"))));
  CHECK(agrees(run_node({.op = "multiply", .attributes = {{"activation", "relu6"}}}, {a, b}),
               channels_first(reference::elementwise(a, {}, {}, '*', b, "relu6"))));
  CHECK(agrees(run_node({.op = "resize", .attributes = {{"mode", "bilinear"}, {"scales", Integers{2, 3}}}}, {a}),
               channels_first(reference::resize(a, "bilinear", 6, 12))));
  CHECK(agrees(run_node({.op = "l2_normalize"}, {a}), channels_first(reference::l2_normalize(a))));
  CHECK(agrees(run_node({.op = "sum_pool"}, {a}), reference::crow(a, false, false)));
  CHECK_FAILS(run_node({.op = "resize", .attributes = {{"mode", "cubic"}}}, {a}),
              "mode is cubic, expected one of nearest");
}

}  // namespace
}  // namespace ws::testing
