// The layers that no backbone uses: each passes its attributes and inputs on to its kernel.
#include "tests/reference/conv_transpose.h"
#include "tests/reference/resize.h"
#include "tests/reference/retrieval.h"
#include "tests/reference/squeeze_excite.h"
#include "tests/support/conv_call.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

using Integers = std::vector<int64_t>;
using reference::channels_first;

// The inputs are channels last, as the references take them. The results of the model's own nodes follow them.
Tensor run_node(Node node, const Tensors& maps, ModelFile model = {}) {
  Tensors inputs;
  for (const Tensor& map : maps) {
    node.inputs.push_back(std::to_string(inputs.size()));
    model.graph.inputs.push_back({node.inputs.back(), Integers(4, GraphInput::kAnySize)});
    inputs.push_back(channels_first(map));
  }
  model.graph.outputs = node.outputs = {"result"};
  for (const Node& earlier : model.graph.nodes) node.inputs.push_back(earlier.outputs[0]);
  model.graph.nodes.push_back(node);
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

TEST_CASE("conv layers join their results, in place or in a copy") {
  const Tensor input({1, 1, 2, 1}, {1, 2});
  ModelFile model;
  model.add_tensor("two", {1, 1, 1, 1}, {2});
  model.add_tensor("sum", {1, 1, 1, 2}, {10, 1});
  Node second{.op = "conv",
              .attributes = {{"into", Integers{0, 2}}, {"joined", 1}, {"padding", "same_lower"}},
              .weights = {{"weight", "sum"}}};
  CHECK(run_node(second, {input, Tensor({1, 1, 2, 2}, 7)}, model).values == std::vector<double>{1, 12, 7, 7});
  CHECK_FAILS(run_node(second, {input, input}, model), "it joins is f32 [1, 1, 2, 1], expected f32 [1, 1, 2, 2]");
  model.graph.nodes = {{.op = "conv",
                        .inputs = {"0"},
                        .outputs = {"part"},
                        .attributes = {{"into", Integers{1, 2}}},
                        .weights = {{"weight", "two"}}}};
  CHECK(run_node(second, {input}, model).values == std::vector<double>{1, 12, 2, 4});
  // The first part is read again, so the second may not overwrite it.
  model.graph.nodes.push_back(second);
  model.graph.nodes[1].inputs = {"0", "part"};
  model.graph.nodes[1].outputs = {"both"};
  model.graph.inputs = {{"0", Integers(4, GraphInput::kAnySize)}};
  model.graph.outputs = {"both", "part"};
  Context context = make_context(model);
  CHECK(run_model(context, {channels_first(input)})[0].values == std::vector<double>{1, 12, 2, 4});
}

TEST_CASE("the conv_transpose and squeeze_excite layers") {
  const Tensor input = random_tensor({1, 3, 4, 4}, 1), weight = random_tensor({4, 2, 3, 2}, 2),
               bias = random_tensor({4}, 3);
  const Tensor squeeze = random_tensor({2, 4, 1, 1}, 4), excite = random_tensor({4, 2, 1, 1}, 5);
  ModelFile model;
  model.add_tensor("w", weight.shape, weight.floats());
  model.add_tensor("b", bias.shape, bias.floats());
  model.add_tensor("s", squeeze.shape, squeeze.floats());
  model.add_tensor("e", excite.shape, excite.floats());
  const Node transposed{.op = "conv_transpose",
                        .attributes = {{"strides", Integers{2, 3}},
                                       {"dilations", Integers{1, 2}},
                                       {"pads", Integers{1, -1, 0, 2}},
                                       {"output_padding", Integers{1, 0}},
                                       {"groups", 2},
                                       {"activation", "gelu"}},
                        .weights = {{"weight", "w"}, {"bias", "b"}}};
  CHECK(relative_error(run_node(transposed, {input}, model),
                       channels_first(reference::conv_transpose(input, weight, bias, {3, 2, 1, 1}, {2, 3, 2, -1}, 7, 11,
                                                                "gelu"))) <= tolerance(DType::f32));
  const Node gated{.op = "squeeze_excite",
                   .attributes = {{"activation", "relu"},
                                  {"gate", "hard_sigmoid"},
                                  {"alpha", 0.25},
                                  {"beta", 0.75},
                                  {"residual", 1}},
                   .weights = {{"squeeze_weight", "s"}, {"excite_weight", "e"}, {"excite_bias", "b"}}};
  CHECK(relative_error(run_node(gated, {input}, model), channels_first(reference::SqueezeExcite{
                                                            squeeze, {}, excite, bias, "relu", true, true, 0.25, 0.75}(
                                                            input))) <= tolerance(DType::f32));
}

TEST_CASE("the resize layer takes scales or sizes from its second input") {
  const Tensor input = random_tensor({1, 5, 7, 2}, 1);
  const Node node{
      .op = "resize",
      .attributes = {{"mode", "cubic"}, {"coordinates", "asymmetric"}, {"cubic_a", -0.5}, {"exclude_outside", 1}}};
  const reference::OnnxResize onnx{"cubic", "asymmetric", "", -0.5, true};
  const auto run_with = [&](const void* values, DType dtype) {
    ModelFile model;
    model.tensors["given"] = {values, dtype, {4}};
    model.graph.nodes = {{.op = "constant", .outputs = {"given"}, .weights = {{"value", "given"}}}};
    return run_node(node, {input}, model);
  };
  const float scales[] = {1, 1.5f, 0.75f, 1};
  const int64_t sizes[] = {1, 10, 21, 2}, other_channels[] = {1, 10, 21, 3};
  CHECK(relative_error(run_with(scales, DType::f32), channels_first(onnx.along(onnx.along(input, 1, 1.5), 2, 0.75))) <=
        tolerance(DType::f32));
  CHECK(relative_error(run_with(sizes, DType::i64), channels_first(onnx.along(onnx.along(input, 1, 2), 2, 3))) <=
        tolerance(DType::f32));
  CHECK_FAILS(run_with(other_channels, DType::i64), "expected the batch and the channels");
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
  CHECK_FAILS(run_node({.op = "resize", .attributes = {{"mode", "area"}}}, {a}),
              "mode is area, expected one of nearest");
}

}  // namespace
}  // namespace ws::testing
