// The RoI, NMS and CTC layers, on values worked by hand, through a model file.
#include <cmath>

#include "tests/support/models.h"

namespace ws::testing {
namespace {

using Integers = std::vector<int64_t>;
using Values = std::vector<double>;

struct Input {
  Tensor tensor;
  std::optional<DType> plain_type;
};

Tensors run_node(Node node, const std::vector<Input>& inputs, size_t outputs, DType dtype = DType::f32) {
  ModelFile model;
  Tensors tensors;
  for (const Input& input : inputs) {
    node.inputs.push_back(fmt::format("in{}", tensors.size()));
    model.graph.inputs.push_back(
        {node.inputs.back(), Integers(input.tensor.shape.rank(), GraphInput::kAnySize), input.plain_type});
    tensors.push_back(input.tensor);
  }
  for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(fmt::format("out{}", i));
  model.graph.nodes = {node};
  model.graph.outputs = node.outputs;
  const TemporaryFolder folder;
  write_model(folder / "model.wsm", model);
  Context context = make_context(read_model(folder / "model.wsm"), dtype);
  return run_model(context, tensors);
}

TEST_CASE("the roi layer keeps boxes in f32 and takes offsets in the model's precision") {
  const Input ramp{reference::tabulate(
      {1, 1, 8, 8}, [](int64_t, int64_t, int64_t y, int64_t x) { return static_cast<double>(8 * y + x + 1); })};
  for (const DType dtype : kFloatTypes) {
    const Tensors pooled = run_node(
        {.op = "roi",
         .attributes = {{"mode", "max_pool"}, {"bins", Integers{2, 2}}, {"spatial_scale", 0x1p-16}, {"widths", 1}}},
        {ramp, {Tensor({1, 5}, {0, 0, 0, 3 << 16, 3 << 16}), DType::f32}}, 2, dtype);
    CHECK(pooled[0].values == Values{10, 12, 26, 28});
    CHECK(pooled[1].values == Values{2});
    // The box's centre, pixel (2, 2), moves by half its width of 2.
    const Tensors moved = run_node(
        {.op = "roi", .attributes = {{"mode", "deform_pool"}, {"offsets", 1}, {"offset_scale", 1}}},
        {ramp, {Tensor({1, 5}, {0, 1.5, 1.5, 3.5, 3.5}), DType::f32}, {Tensor({1, 2, 1, 1}, {0.5, 0})}}, 1, dtype);
    CHECK(moved[0].values == Values{20});
  }
}

TEST_CASE("the nms layers") {
  const Input boxes{Tensor({4, 4}, {0, 0, 9, 9, 0, 0, 9, 8, 0, 0, 9, 7, 20, 20, 30, 30}), DType::f32};
  const Input scores{Tensor({4}, {0.5, 0.75, 0.625, 0.125}), DType::f32},
      classes{Tensor({4}, {1, 1, 2, 1}), DType::i64};
  CHECK(run_node({.op = "nms"}, {boxes, scores}, 2)[0].values == Values{1, 3, -1, -1});
  const Tensors per_class =
      run_node({.op = "nms", .attributes = {{"classes", 1}, {"score_threshold", 0.25}, {"capacity", 3}}},
               {boxes, scores, classes}, 2);
  CHECK(per_class[0].values == Values{1, 2, -1});
  CHECK(per_class[1].values == Values{2});
  const Tensors merged = run_node(
      {.op = "locality_nms", .attributes = {{"capacity", 1}}},
      {{Tensor({2, 8}, {0, 0, 8, 0, 8, 8, 0, 8, 2, 0, 10, 0, 10, 8, 2, 8}), DType::f32}, {Tensor({2}, 1), DType::f32}},
      3);
  CHECK(merged[0].values == Values{1, 0, 9, 0, 9, 8, 1, 8});
  CHECK(merged[1].values == Values{2});
  CHECK_FAILS(run_node({.name = "late", .op = "nms"}, {boxes, scores}, 1), "late: it has 1 outputs, expected 2");
}

TEST_CASE("the ctc layers") {
  // Two frames of (0.6, 0.4) as logits, then one that the length leaves out. The label has probability 0.64.
  const double lead = std::log(1.5);
  const Input scores{Tensor({1, 2, 3}, {lead, lead, 0, 0, 0, 9})}, frames{Tensor({1}, 2), DType::i64};
  const auto node = [](const char* op) { return Node{.op = op, .attributes = {{"scores", "logits"}, {"lengths", 1}}}; };
  const Tensors loss =
      run_node(node("ctc_loss"), {scores, {Tensor({1, 1}, 1), DType::i64}, {Tensor({1}, 1), DType::i64}, frames}, 1);
  CHECK(relative_error(loss[0], Tensor({1}, -std::log(0.64))) <= tolerance(DType::f32));
  CHECK(run_node(node("ctc_greedy"), {scores, frames}, 3)[1].values == Values{0});
  Node beam = node("ctc_beam_search");
  beam.attributes.insert({{"width", 4}, {"best", 2}});
  const Tensors found = run_node(beam, {scores, frames}, 3);
  CHECK(found[0].values == Values{1, -1, -1, -1, -1, -1});
  CHECK(relative_error(found[2], Tensor({1, 2}, {std::log(0.64), std::log(0.36)})) <= tolerance(DType::f32));
}

}  // namespace
}  // namespace ws::testing
